"""Opens a picture, from a path or a data URL, as a person would see it: upright, in colour, on a plain ground."""

import base64
import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from simsearch import SimsearchError

MOST_PIXELS = 120_000_000  # above most cameras, and half a gigabyte once unpacked
THUMBNAIL_SIDE = 160  # sharp at the size that the page shows, in about 6 kB
_THUMBNAIL_QUALITY = 70
_LONGEST_ASPECT = 8  # a model scales the short side up, so a longer strip would fill the memory
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # some of Pillow's others run programs
_ALWAYS_OPENED_PIXELS = 36_000_000  # a page scanned at 600 dpi, which may be blank
_MOST_PIXELS_A_BYTE = 100  # beyond that size; a photo has under 20
_STRIP_PIXELS = 1_000_000  # converted at a time, so that a large picture is never copied
_GROUNDS = (255, 0, 128)  # greys, in order of preference
_FAINT = 32  # a colour within this of the ground is lost on it
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _InflatedError(Exception):
    """A small file that would take much time and memory."""


def open_picture(source: str, side: int, *, on_white: bool = False) -> Image.Image:
    """In RGB, and shrunk as far as leaves `side` pixels on its shorter side.

    What is transparent gets a ground on which the rest shows, unless it is to be `on_white`.
    """
    try:
        with _file(source) as file, Image.open(file, formats=_formats()) as picture:
            _unpack(picture, side, file)
            small = _upright(_shrunk(picture, side), picture)
        if small.mode == "RGB":
            return small
        grey = _GROUNDS[0] if on_white else _ground(small)
        return Image.alpha_composite(Image.new("RGBA", small.size, (grey, grey, grey)), small).convert("RGB")
    except Image.DecompressionBombError:
        problem = f"has over {MOST_PIXELS // 10**6} million pixels. Shrink it"
    except _InflatedError:
        problem = f"has over {_ALWAYS_OPENED_PIXELS // 10**6} million pixels, and next to no detail. Shrink it"
    except FileNotFoundError:
        problem = "is not a file. Correct the path"
    except UnidentifiedImageError:
        problem = f"is not a picture in any of {', '.join(_formats())}. Convert or remove it"
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        problem = f"cannot be read ({error}). Replace or remove it"
    name = "A picture that was given as data" if source.startswith("data:") else f"The picture {source}"
    raise SimsearchError(f"{name} {problem}.")


def fault_in(source: str) -> str | None:
    try:
        open_picture(source, THUMBNAIL_SIDE, on_white=True)
    except SimsearchError as error:
        return str(error)
    return None


def thumbnail(source: str) -> str:
    """A small JPEG as a data URL, without the original's metadata."""
    picture = open_picture(source, THUMBNAIL_SIDE)
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=_THUMBNAIL_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _file(source: str) -> BinaryIO:
    if source.startswith("data:"):
        return io.BytesIO(base64.b64decode(source.partition(",")[2]))
    if not Path(source).is_file():  # opening a pipe would wait for ever
        raise FileNotFoundError
    return Path(source).open("rb")


def _unpack(picture: Image.Image, side: int, file: BinaryIO) -> None:
    pixels = picture.width * picture.height
    if pixels > MOST_PIXELS:
        raise Image.DecompressionBombError
    picture.draft(None, (side, side))  # a JPEG unpacks far sooner at a smaller scale
    if not picture.info.get("progressive"):  # whose decoder holds the whole picture at any scale
        pixels = picture.width * picture.height
    if pixels > max(_ALWAYS_OPENED_PIXELS, _MOST_PIXELS_A_BYTE * _size(file)):
        raise _InflatedError
    picture.load()  # this turns a TIFF, and drops its tag


def _size(file: BinaryIO) -> int:
    place = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(place)
    return size


def _upright(small: Image.Image, original: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes all the tags anew, and so fails on an odd one that has no bearing here."""
    turn = _TURNS.get(original.getexif().get(ExifTags.Base.Orientation, 1))
    return small if turn is None else small.transpose(turn)


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    """In RGB or RGBA, without the ends of a long strip."""
    width, height = (min(length, _LONGEST_ASPECT * min(picture.size)) for length in picture.size)
    left = (picture.width - width) // 2
    top = (picture.height - height) // 2
    factor = max(min(width, height) // side, 1)
    rows = factor * math.ceil(_STRIP_PIXELS / width / factor)

    def strips() -> Iterator[Image.Image]:
        for start in range(top, top + height, rows):
            yield picture.crop((left, start, left + width, min(start + rows, top + height)))

    if picture.mode.startswith(("I", "F")):  # Pillow would cut 16-bit greys off at 255
        scale = 255 / (max(_greys(strip).max() for strip in strips()) or 1)
        coloured = (
            Image.fromarray((_greys(each) * scale).round().astype(np.uint8)).convert("RGB") for each in strips()
        )
    else:
        coloured = (each.convert("RGBA" if picture.has_transparency_data else "RGB") for each in strips())
    return Image.fromarray(np.concatenate([np.asarray(each.reduce(factor)) for each in coloured]))


def _greys(picture: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.asarray(picture, np.float32)).clip(min=0)


def _ground(picture: Image.Image) -> int:
    """The first grey on which at most a third of what is visible would be lost. Of three, one always is."""
    pixels = np.asarray(picture)
    colours = pixels[..., :3]
    opacity = pixels[..., 3]
    darkest = colours.min(axis=2)
    lightest = colours.max(axis=2)

    def lost_on(grey: int) -> int:
        return int(opacity[(darkest >= max(grey - _FAINT, 0)) & (lightest <= min(grey + _FAINT, 255))].sum())

    return next(grey for grey in _GROUNDS if len(_GROUNDS) * lost_on(grey) <= opacity.sum())
