"""The OASIS triplet learner for simsearch. Every command loads this module, so it only names the class."""

import simsearch


@simsearch.hookimpl
def simsearch_learners() -> list[simsearch.Entry]:
    return [simsearch.Entry("oasis", "simsearch_oasis.learner:Oasis")]
