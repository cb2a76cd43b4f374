"""From typed columns to what a similarity or a learner reads."""

from simsearch.encoders.views import Cells, Encoding, View, fit_encoding, fit_view

__all__ = ["Cells", "Encoding", "View", "fit_encoding", "fit_view"]
