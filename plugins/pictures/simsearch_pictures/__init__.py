"""A picture encoder for simsearch. Every command loads this module, so it only names the class."""

import simsearch


@simsearch.hookimpl
def simsearch_encoders() -> list[simsearch.Entry]:
    return [simsearch.Entry("picture", "simsearch_pictures.encoder:Picture")]
