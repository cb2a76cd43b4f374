"""Opens a picture, from a path or a data URL, as a person would see it: upright, in colour, on white."""

import base64
import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from simsearch import SimsearchError

MOST_PIXELS = 120_000_000  # above most cameras, and half a gigabyte once unpacked
THUMBNAIL_SIDE = 160  # sharp at the size that the page shows, in about 6 kB
_THUMBNAIL_QUALITY = 70
_LONGEST_ASPECT = 8  # a model scales the short side up, so a longer strip would fill the memory
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")  # some of Pillow's others run programs
_NAMED_FAULTS = 10
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_picture(source: str, side: int) -> Image.Image:
    """In RGB, and shrunk as far as leaves `side` pixels on its shorter side."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(_file(source), formats=_formats()) as picture:
            if picture.width * picture.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            picture.draft(None, (side, side))  # a JPEG unpacks far sooner at a smaller scale
            upright = _upright(picture)
        return _shrunk(_in_colour(_without_long_ends(upright)), side)
    except Image.DecompressionBombError:
        problem = f"has over {MOST_PIXELS // 10**6} million pixels. Shrink it"
    except FileNotFoundError:
        problem = "is not a file. Correct the path"
    except UnidentifiedImageError:
        problem = f"is not a picture in any of {', '.join(_formats())}. Convert or remove it"
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        problem = f"cannot be read ({error}). Replace or remove it"
    name = "A picture that was given as data" if source.startswith("data:") else f"The picture {source}"
    raise SimsearchError(f"{name} {problem}.")


def check_pictures(sources: Iterable[str]) -> None:
    """Name the faulty pictures together, before the slow work starts."""
    faults = []
    for source in sources:
        try:
            open_picture(source, side=1)
        except SimsearchError as error:
            faults.append(str(error))
    if len(faults) > _NAMED_FAULTS:
        faults[_NAMED_FAULTS:] = [f"{len(faults) - _NAMED_FAULTS:,} more cannot be used."]
    if faults:
        raise SimsearchError("\n".join(faults))


def thumbnail(source: str) -> str:
    """A small JPEG as a data URL, without the original's metadata."""
    picture = open_picture(source, THUMBNAIL_SIDE)
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    picture.info.clear()
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=_THUMBNAIL_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _formats() -> list[str]:
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]


def _file(source: str) -> Path | io.BytesIO:
    if source.startswith("data:"):
        return io.BytesIO(base64.b64decode(source.partition(",")[2]))
    if not Path(source).is_file():  # opening a pipe would wait for ever
        raise FileNotFoundError
    return Path(source)


def _upright(picture: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` writes all the tags anew, and so fails on an odd one that has no bearing here."""
    picture.load()  # this turns a TIFF, and drops its tag
    turn = _TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    return picture.copy() if turn is None else picture.transpose(turn)


def _without_long_ends(picture: Image.Image) -> Image.Image:
    longest = _LONGEST_ASPECT * min(picture.size)
    if max(picture.size) <= longest:
        return picture
    width = min(picture.width, longest)
    height = min(picture.height, longest)
    left = (picture.width - width) // 2
    top = (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))


def _in_colour(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow would cut 16-bit greys off at 255
        greys = np.nan_to_num(np.asarray(picture, np.float32)).clip(min=0)
        picture = Image.fromarray((greys * (255 / (greys.max() or 1))).round().astype(np.uint8))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _shrunk(picture: Image.Image, side: int) -> Image.Image:
    factor = min(picture.size) // side
    return picture.reduce(factor) if factor > 1 else picture
