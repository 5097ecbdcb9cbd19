"""Open an image file as the picture that a person sees, and bring it to a given size."""

import contextlib
import functools
import re
import struct
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ladle.data.items import Array, BadItem, File, Item
from ladle.errors import LadleError

Size = tuple[int, int]  # Height, width.
Levels = tuple[float, float]  # Black, white.
Crop = Size | float | None  # A central window, in pixels or as a share of each side.

# Left to itself Pillow tries every format that it knows, and some of them start other programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
MOST_PIXELS = 250_000_000
HUGE_PIXELS = 64_000_000  # Larger images are averaged down first, to no less than HUGE_MARGIN times the size needed.
HUGE_MARGIN = 8
STRIP_PIXELS = 4_000_000
NARROW = 1 / 8  # Of the full scale. Images that all stay within less look flat to a pretrained net.
LEVELS_SIDE = 512
CLIPPED = 0.001  # The share of an image's pixels at either end that may be dead or hot.

# Pillow refuses twice this many, and its default would refuse a 200-megapixel phone's photos.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS // 2)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

# Odd metadata in a file that decodes is nothing that a user can act on.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


def parse_size(key: str, value: int | str) -> Size:
    found = re.fullmatch(r"([1-9][0-9]{0,3})(?:[xX]([1-9][0-9]{0,3}))?", str(value))
    if not found:
        raise LadleError(f"{key} should be N or HxW in pixels, such as 128 or 96x128, not {value!r}.")
    return int(found[1]), int(found[2] or found[1])


@contextlib.contextmanager
def opened(source: Item) -> Iterator[Image.Image]:
    too_large = f"it has more than the limit of {MOST_PIXELS:,} pixels"
    try:
        if isinstance(source, Image.Image):
            yield source
        elif isinstance(source, File):
            with source.open("rb") as file, Image.open(file, formats=_formats(file.peek(12)[:12])) as image:
                if image.width * image.height > MOST_PIXELS:
                    raise BadItem(too_large)
                yield image
        else:
            raise BadItem("not an image")
    except UnidentifiedImageError as error:
        raise BadItem("not an image") from error
    except Image.DecompressionBombError as error:
        raise BadItem(too_large) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error) as error:
        raise BadItem(getattr(error, "strerror", None) or str(error)) from error


def _formats(head: bytes) -> tuple[str, ...]:
    if head[4:8] != b"ftyp":
        return FORMATS
    if head[8:] not in HEIF_BRANDS:
        return ("AVIF",)
    try:
        _register_heif()
    except ImportError as error:
        raise BadItem("HEIC needs Ladle's extra 'heic': pip install pillow-heif") from error
    return ("HEIF",)


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()


def measure(source: Item) -> tuple[int, int, int]:
    """The height, width and channels of the upright picture."""
    with opened(source) as image:
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        height, width = image.size if on_its_side else image.size[::-1]
        return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def bits_in_use(sources: Iterable[Item]) -> int:
    """Cameras and scanners often keep 10 or 12 bits in files of 16, which would be nearly black on the full scale."""
    brightest = 0
    for source in sources:
        with contextlib.suppress(BadItem), opened(source) as image:
            if image.mode.startswith("I"):
                brightest = max(brightest, int(np.asarray(image).max()))
    return next((bits for bits in (8, 10, 12, 14) if 0 < brightest < 2**bits), 16)


def levels_in_use(sources: Iterable[Item], bits: int) -> tuple[Levels | None, Levels | None]:
    """Black and white for files of bytes, and for deeper ones, where their full scale would hide what they show."""
    ends: dict[str, list[float]] = {"bytes": [], "integers": [], "floats": []}
    for source in sources:
        with contextlib.suppress(BadItem), opened(source) as image:
            kind = "floats" if image.mode == "F" else "integers" if image.mode.startswith("I") else "bytes"
            if kind != "bytes":
                values = np.asarray(image, np.float32)
                ends[kind] += (
                    np.quantile(values[np.isfinite(values)], [CLIPPED, 1 - CLIPPED]).tolist()
                    if np.isfinite(values).any()
                    else []
                )
            elif not ends[kind] or np.ptp(ends[kind]) < NARROW * 255:
                values = read_pixels(source, 3, LEVELS_SIDE)
                ends[kind] += [float(values.min()), float(values.max())]

    def narrowed(found: list[float], white: float) -> Levels | None:
        least, most = min(found, default=0), max(found, default=0)
        return (least, most) if least < most and (most - least < NARROW * white or least < 0 or most > white) else None

    if floats := ends["floats"]:
        white = 1 if max(floats) <= 1 else 255
        return narrowed(ends["bytes"], 255), narrowed(floats, white) or (0, white)
    return narrowed(ends["bytes"], 255), narrowed(ends["integers"], 2**bits - 1)


def read_pixels(
    source: Item, channels: int, least: int | None, bits: int = 16, deep_levels: Levels | None = None
) -> Array:
    """The upright picture as uint8 H x W x C. A JPEG or a huge one may come reduced, to no less than `least` a side."""
    with opened(source) as image:
        if least and isinstance(source, File):
            image.draft(None, (least, least))
        plain = functools.partial(_plain, mode="L" if channels == 1 else "RGB", bits=bits, deep_levels=deep_levels)
        if least and _is_huge(image) and (factor := min(image.size) // (HUGE_MARGIN * least)) > 1:
            image = _reduced(image, factor, plain)
        upright = ImageOps.exif_transpose(image, in_place=image is not source) or image  # type: ignore[call-overload]
        return np.atleast_3d(np.asarray(plain(upright)))


def _plain(image: Image.Image, mode: str, bits: int, deep_levels: Levels | None) -> Image.Image:
    """With a byte to a value, and no transparency."""
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white.
        values = np.asarray(image, np.float32)
        white = 2**bits - 1 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray(stretched(values, deep_levels or (0, white)))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _is_huge(image: Image.Image) -> bool:
    return image.width * image.height > HUGE_PIXELS


def _reduced(image: Image.Image, factor: int, plain: Callable[[Image.Image], Image.Image]) -> Image.Image:
    """Strip by strip, so that the whole is never copied."""
    tall = factor * max(1, STRIP_PIXELS // (factor * image.width))
    boxes = ((0, top, image.width, min(top + tall, image.height)) for top in range(0, image.height, tall))
    small = Image.fromarray(np.concatenate([np.asarray(plain(image.crop(box)).reduce(factor)) for box in boxes]))
    small.getexif()[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
    return small


def stretched(values: Array, levels: Levels) -> Array:
    """As bytes. NaN, which stands for no measurement, is black."""
    black, white = levels
    return (
        np.nan_to_num((values.astype(np.float32) - black) * (255 / (white - black)))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


def cropped_size(size: Size, crop: Crop) -> Size:
    if crop is None:
        return size
    if isinstance(crop, tuple):
        return min(size[0], crop[0]), min(size[1], crop[1])
    return max(1, round(size[0] * crop)), max(1, round(size[1] * crop))


def frame(pixels: Array, size: Size, fit: str, crop: Crop = None, nearest: bool = False) -> Array:
    """Take the central `crop`, then bring it to `size` by padding, stretching or cropping."""
    if crop is None and pixels.shape[:2] == size:
        return pixels
    pixels = pixels[_centre(pixels, cropped_size(pixels.shape[:2], crop))]
    if fit == "stretch":
        return _resize(pixels, size, nearest)
    height, width = pixels.shape[:2]
    if fit == "crop":
        scale = max(size[0] / height, size[1] / width)
        window = max(1, round(size[0] / scale)), max(1, round(size[1] / scale))
        return _resize(pixels[_centre(pixels, window)], size, nearest)
    scale = min(size[0] / height, size[1] / width)
    inner = max(1, round(height * scale)), max(1, round(width * scale))
    canvas = np.zeros((*size, pixels.shape[2]), pixels.dtype)
    canvas[_centre(canvas, inner)] = _resize(pixels, inner, nearest)
    return canvas


def _centre(pixels: Array, window: Size) -> tuple[slice, slice]:
    top, left = (pixels.shape[0] - window[0]) // 2, (pixels.shape[1] - window[1]) // 2
    return slice(top, top + window[0]), slice(left, left + window[1])


def _resize(pixels: Array, size: Size, nearest: bool) -> Array:
    method = Image.Resampling.NEAREST if nearest else Image.Resampling.BILINEAR
    is_rgb = pixels.dtype == np.uint8 and pixels.shape[2] == 3
    planes = [pixels] if is_rgb else pixels.transpose(2, 0, 1)
    resized = [Image.fromarray(plane).resize(size[::-1], method) for plane in planes]
    return np.dstack([np.asarray(plane) for plane in resized])


def resized_mask(mask: Array, size: Sequence[int]) -> Array:
    """Return an H x W mask at another size, with no value blended."""
    return frame(mask[..., None], (size[0], size[1]), "stretch", nearest=True)[..., 0]


def picture(pixels: Array) -> Image.Image:
    return Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])


def interpolated(plane: Array, size: tuple[int, ...]) -> Array:
    """Return a plane of floats at another height and width."""
    image = Image.fromarray(np.asarray(plane, np.float32))
    return np.asarray(image.resize((size[1], size[0]), Image.Resampling.BILINEAR))
