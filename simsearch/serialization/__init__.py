"""The one serialiser: values as JSON and arrays, with nothing pickled."""

from simsearch.serialization.values import FORMAT, check_format, dump, dumps, loads

__all__ = ["FORMAT", "check_format", "dump", "dumps", "loads"]
