"""Dynamic time warping for simsearch. Every command loads this module, so it only names the class."""

import simsearch


@simsearch.hookimpl
def simsearch_similarities() -> list[simsearch.Entry]:
    return [simsearch.Entry("dtw", "simsearch_dtw.similarity:TimeWarping")]
