"""The index kind `symphony` for simsearch."""

import simsearch


@simsearch.hookimpl
def simsearch_indexes() -> list[simsearch.Entry]:
    return [simsearch.Entry("symphony", "simsearch_symphony.index:Symphony")]
