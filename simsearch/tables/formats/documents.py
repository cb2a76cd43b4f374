"""A document's text. Headings are written as in Markdown, and a PDF's pages are parted by form feeds."""

import io
import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from simsearch.errors import SimsearchError, require
from simsearch.protocols import read_text
from simsearch.tables.values.cells import MAX_CELL, text_cell

PAGE_BREAK = "\f"

_MOST_TEXT_BYTES = 4 * MAX_CELL
_MOST_BYTES = 500_000_000  # of a file that may hold pictures too
_PLAIN = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".tex")
_CODE = re.compile(
    r"\.(c|cc|clj|cmake|cpp|cs|css|cu|cxx|dart|erl|exs?|f90|go|gradle|groovy|h|hpp|hs|java|jl|m?jsx?|kt|lisp|lua|ml?|nim"
    r"|php|pl|proto|ps1|py[ix]?|r|rb|rs|scala|scss|sh|sql|svelte|swift|tf|toml|tsx?|vue|ya?ml|zig)|dockerfile|makefile"
)
_LIKE_A_HEADING = re.compile(r"^(?=[#`]|[=\-~^*]{3})", re.MULTILINE)


def _suffix(name: str) -> str:
    """Or the whole name, for a Makefile."""
    path = PurePosixPath(name.lower())
    return path.suffix or path.name


def is_code(name: str) -> bool:
    return bool(_CODE.fullmatch(_suffix(name)))


def is_paged(name: str) -> bool:
    return _suffix(name) == ".pdf"


def is_converted(name: str) -> bool:
    """Whether its text is extracted, so that its lines are not the file's."""
    return _suffix(name) in _CONVERTERS


def is_prose(name: str) -> bool:
    return _suffix(name) in _PLAIN or is_converted(name)


def is_document(name: str) -> bool:
    suffix = _suffix(name)
    return suffix in _PLAIN or suffix in _CONVERTERS or bool(_CODE.fullmatch(suffix))


def document_text(path: Path, encoding: str | None = None) -> str:
    """Any SimsearchError names the file, and says what is wrong with it."""
    convert = _CONVERTERS.get(_suffix(path.name))
    if not path.is_file():
        raise SimsearchError(f"{path} is not a file that can be read.")
    most = _MOST_BYTES if convert in (_pdf, _docx, _notebook) else _MOST_TEXT_BYTES
    if path.stat().st_size > most:
        raise SimsearchError(f"{path} has over {most:,} bytes. Split it.")
    try:
        text = read_text(path, encoding) if convert is None else convert(path, encoding)
    except SimsearchError as error:
        raise error if str(path) in str(error) else SimsearchError(f"{path} cannot be read. {error}") from None
    except OSError as error:
        raise SimsearchError(f"{path} cannot be read: {error.strerror or error}.") from None
    except Exception as error:  # each library fails in its own way on a damaged file
        raise SimsearchError(f"{path} is damaged or encrypted ({str(error).rstrip('.')[:200]}).") from None
    if len(text) > MAX_CELL:
        raise SimsearchError(f"{path} has over {MAX_CELL:,} characters. Split it.")
    if convert is _pdf and not text.strip():
        raise SimsearchError(f"{path} has no text. If it is a scan, run it through OCR.")
    # What stands before the first word tells its line and page.
    blank_start = text[: len(text) - len(text.lstrip())]
    body = text.strip() if convert is None else text_cell(text) or ""
    return blank_start.rstrip(" \t") + body if body else ""


def _pdf(path: Path, encoding: str | None) -> str:
    pdfium = require("pypdfium2", "documents")
    with pdfium.PdfDocument(path) as document:
        titles: dict[int | None, list[str]] = {}
        for bookmark in document.get_toc():
            if place := bookmark.get_dest():
                titles.setdefault(place.get_index(), []).append(bookmark.get_title())
        pages = []
        size = 0
        for number, page in enumerate(document):
            pages.append(_with_headings(page.get_textpage().get_text_bounded(), titles.get(number, [])))
            page.close()
            size += len(pages[-1])
            if size > MAX_CELL:
                break
    return PAGE_BREAK.join(pages)


def _with_headings(page: str, titles: list[str]) -> str:
    """A line is a heading only if a bookmark points to it."""
    page = re.sub("[\0\x02\ufffe\r]", "", page).replace(PAGE_BREAK, "\n")  # with PDFium's marks for a hyphenated word
    page = _LIKE_A_HEADING.sub(" ", page)
    for title in filter(str.split, titles):
        words = r" *".join(map(re.escape, title.split()))
        page = re.sub(rf"(?im)^(?!#)(?=(?:(?:\w+ )?[\w.]*[\d.]\w? +|\w )?{words} *$)", "# ", page, count=1)
    return page


def _html(path: Path, encoding: str | None) -> str:
    return _as_markdown(path.read_bytes(), encoding)


def _as_markdown(html: bytes | str, encoding: str | None = None) -> str:
    markdownify = require("markdownify", "documents")
    require("lxml", "documents")  # Python's own parser nests each <p> that is not closed in the one before
    page = require("bs4", "documents").BeautifulSoup(html, "lxml", from_encoding=encoding)
    for hidden in page.select("script, style, template, nav, svg, a.headerlink"):
        hidden.decompose()
    converter = markdownify.MarkdownConverter(
        heading_style="atx",
        strip=["a", "b", "em", "i", "img", "strong"],
        escape_asterisks=False,
        escape_underscores=False,
    )
    return str(converter.convert_soup(page).strip())


def _docx(path: Path, encoding: str | None) -> str:
    mammoth = require("mammoth", "documents")
    content = io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(content) as archive:
        if sum(part.file_size for part in archive.infolist() if ".xml" in part.filename) > _MOST_TEXT_BYTES:
            raise SimsearchError(f"{path} unpacks to over {_MOST_TEXT_BYTES:,} bytes of text. Split it.")
    styles = "p[style-name='Title'] => h1:fresh"
    return _as_markdown(mammoth.convert_to_html(content, style_map=styles, convert_image=lambda image: []).value)


def _notebook(path: Path, encoding: str | None) -> str:
    """Its cells, without their outputs."""

    def text_of(cell: dict[str, Any]) -> str:
        source = "".join(cell["source"]).strip()
        return source if cell["cell_type"] == "markdown" or not source else f"```\n{source}\n```"

    return "\n\n".join(filter(None, map(text_of, json.loads(read_text(path, encoding))["cells"])))


_CONVERTERS: dict[str, Callable[[Path, str | None], str]] = {
    ".pdf": _pdf,
    ".html": _html,
    ".htm": _html,
    ".xhtml": _html,
    ".docx": _docx,
    ".ipynb": _notebook,
}
