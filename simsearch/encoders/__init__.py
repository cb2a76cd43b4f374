"""From typed columns to what a similarity or a learner reads."""

from simsearch.encoders.fitting import encode_costly, fit_encoding, fit_view
from simsearch.encoders.views import Cells, Encoding, View

__all__ = ["Cells", "Encoding", "View", "encode_costly", "fit_encoding", "fit_view"]
