"""Cutting a long text into passages, and saying where in the text one is."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from simsearch.tables.formats.documents import PAGE_BREAK, is_code, is_paged

Span = tuple[int, int]
Split = Callable[[str], list[tuple[int, str]]]
"""Gives each piece with its offset."""

_LONGEST_UNCUT = 2400  # characters: an abstract or a product's description is best ranked whole
_PASSAGE_CHARACTERS = 1500
_WINDOW = 16_000
_HEADING = re.compile(
    r"""(?: ^ | (?<=\f) ) (?:
        (?P<fence> ```+ ) .* \n (?s:.*?) (?: ^ (?P=fence) | \Z )                 # code, in which # begins a comment
      | \#{1,6} [ ]+ (?P<marked> \S .{0,200} ) $
      | (?: (?P<over> [=\-~^*\#] ) (?P=over){2,} \n [ ]* | (?<! [^\n] \n ) )      # Markdown's and reStructuredText's
        (?P<underlined> [^\s=\-~^*\#] .{0,200} ) \n (?P<under> [=\-~^*\#] ) (?P=under){2,} [ ]* $
    )""",
    re.MULTILINE | re.VERBOSE,
)
_MAY_BE_CUT = re.compile(r"\f|\n[#=\-~^*]")


class Place(NamedTuple):
    line: int | None
    page: int | None
    heading: str | None


def passages_of(text: str, name: str = "") -> list[Span]:
    """At least one. `name` is the item's id, which tells source code by its suffix."""
    if len(text) <= _LONGEST_UNCUT and not _MAY_BE_CUT.search(text):
        return [(0, len(text))]
    from semantic_text_splitter import TextSplitter

    splitter = TextSplitter(_PASSAGE_CHARACTERS)
    return cut(text, splitter.chunk_indices, lambda section: len(section) <= _LONGEST_UNCUT, name)


def is_cut(text: str) -> bool:
    """Whether it is likely to have several passages, without the work of cutting a long one."""
    return len(text) > _LONGEST_UNCUT or len(passages_of(text)) > 1


def cut(text: str, split: Split, fits: Callable[[str], bool], name: str = "") -> list[Span]:
    """A passage lies on one page, and under one heading. `split` cuts a section that does not fit, at paragraphs."""
    spans = []
    for start, end in itertools.pairwise([*sorted(set(_section_starts(text, name))), len(text)]):
        section = text[start:end]
        bare = section.strip()
        pieces = [(section.index(bare), bare)] if fits(bare) else _in_windows(section, split)
        spans += [(start + offset, start + offset + len(piece)) for offset, piece in pieces if piece]
    return spans or [(0, len(text))]


def _in_windows(section: str, split: Split) -> Iterator[tuple[int, str]]:
    """The splitter's time grows with the square of a line's length. A window's last piece begins the next window."""
    start = 0
    while start < len(section):
        pieces = split(section[start : start + _WINDOW])
        step = pieces.pop()[0] if len(pieces) > 1 and start + _WINDOW < len(section) else _WINDOW
        yield from ((start + offset, piece) for offset, piece in pieces)
        start += step


def _section_starts(text: str, name: str) -> Iterator[int]:
    yield 0
    yield from (found.end() for found in re.finditer(PAGE_BREAK, text))
    end_of_last = 0
    for heading in _headings(text, name):
        if text[end_of_last : heading.start()].strip():  # a heading with nothing under it stays with the next
            yield heading.start()
        end_of_last = heading.end()


def _headings(text: str, name: str) -> Iterator[re.Match[str]]:
    return (found for found in _HEADING.finditer("" if is_code(name) else text) if not found["fence"])


def place_of(span: Span, text: str, name: str) -> Place:
    """Where a passage begins, and the last heading before its end."""
    start, end = span
    titles = [found["marked"] or found["underlined"] for found in _headings(text[:end], name)]
    heading = titles[-1].rstrip().removesuffix(" #").strip() if titles else None
    if is_paged(name):
        return Place(None, 1 + text.count(PAGE_BREAK, 0, start), heading)
    return Place(1 + text.count("\n", 0, start), None, heading)
