"""Which spellings count as one word, in search and in matching alike. Stored models depend on this."""

import re
import unicodedata
from collections.abc import Callable

_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u0640\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff\U000e0000-\U000e0fff]"
)
# The combining classes of marks that make another sound: Japanese voicing, viramas, and Thai's and Tibetan's vowels.
_LETTER_CLASSES = frozenset({0, 8, 9, *range(84, 200)})


def spelled(text: str) -> str:
    """In lower case and in one width, without the characters that cannot be seen."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).casefold()


def folded(text: str) -> str:
    """The same without accents and other marks: Łódź is lodz, and ёлка is елка."""
    if text.isascii():
        return text.lower()
    return spelled(text).translate(_BARE)


class Translation(dict[int, str | None]):
    """A table for `str.translate` that learns each character when it first meets it."""

    def __init__(self, replacement: Callable[[str], str]) -> None:
        self._replacement = replacement

    def __missing__(self, point: int) -> str | None:
        self[point] = self._replacement(chr(point)) or None  # which, unlike "", keeps ASCII on its fast path
        return self[point]


def _bare(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    kept = (_plain(part) for part in parts if unicodedata.combining(part) in _LETTER_CLASSES)
    return unicodedata.normalize("NFC", "".join(kept))


def _plain(character: str) -> str:
    """Unicode does not take apart letters such as ł, đ and æ. Other scripts are left in their own letters."""
    from anyascii import anyascii

    is_latin = unicodedata.name(character, "").startswith("LATIN")
    return anyascii(character).lower() if is_latin or character.isdecimal() else character


_BARE = Translation(_bare)
