"""What an exporter implements."""

from collections.abc import Mapping
from typing import Any, Protocol


class Exporter(Protocol):
    """Writes a collection out for other software."""

    def export(self, collection: Any, out: Any) -> Mapping[str, Any] | None:
        """Write the `simsearch.Collection` to `out`, and return the facts to print, as JSON values by name."""
