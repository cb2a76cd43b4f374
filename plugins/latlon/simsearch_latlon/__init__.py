"""A latitude and longitude encoder for simsearch. Every command loads this module, so it only names the class."""

import simsearch


@simsearch.hookimpl
def simsearch_encoders() -> list[simsearch.Entry]:
    return [simsearch.Entry("latlon", "simsearch_latlon.encoder:LatLon")]
