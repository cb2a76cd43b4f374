"""A collection over HTTP, and the page that goes with it."""

from simsearch.errors import require

require("fastapi", "serve")
require("prometheus_client", "serve")

from simsearch.service.app import create_app  # noqa: E402

__all__ = ["create_app"]
