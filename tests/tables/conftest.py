import gzip
import logging

import pytest


@pytest.fixture
def write(tmp_path):
    """Makes a file from bytes, or from text, which is gzipped if the name says so."""

    def write(content, name="data.csv"):
        if isinstance(content, str):
            content = gzip.compress(content.encode()) if name.endswith(".gz") else content.encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "simsearch")
    return caplog


@pytest.fixture
def columns_of():
    """Gives a sheet's cells as lists, by column."""

    def columns_of(sheet):
        coded = {name: cells.python() for name, cells in sheet.columns.items()}
        return {name: [values[code] for code in codes] for name, (values, codes) in coded.items()}

    return columns_of
