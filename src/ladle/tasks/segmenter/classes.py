"""Work out from the masks which values are classes, which are void, and what the classes are called."""

import contextlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ladle.console import log
from ladle.data import Index, Item, Spec
from ladle.data.codecs.image.pixels import opened
from ladle.data.codecs.image.segments import CLEAR, COLOUR, VOID, ClassMapCodec, as_rgba, distinct, name_of, values_of
from ladle.data.index import MaskClass
from ladle.data.items import BadItem, Stack
from ladle.data.lazy import taken
from ladle.data.store.parallel import in_parallel
from ladle.errors import LadleError, listed

MOST_SURVEYED = 5000
LEAST_FLAT = 0.25  # Of the pixels of a class's own value, at least this share lie among their like.
MOST_STRAYS, APART = 8, 48  # Masks with more values that do not are noisy, and their classes differ by so many levels.
MOST_VALUES = 2**16  # Of more, the survey keeps only the commonest.
SMALL_NUMBER, NEARLY_WHITE = 64, 252
VOID_NAMES = "void", "ignore", "ignored"


def class_map_codec(index: Index, shape: Sequence[int], void: Sequence[int] | None) -> ClassMapCodec:
    """Return the codec of an index's masks. `void` has the values that are not labelled, if the user has said."""
    masks = taken(index.target_images, np.arange(0, len(index), len(index) // MOST_SURVEYED + 1))
    palette = _shared_palette(masks)
    pixels, flat, is_mixed = _surveyed(masks, bool(palette))
    values = sorted(pixels)
    if is_noisy := _are_noisy(pixels, flat) and len(values) > len(index.mask_classes) + 1:
        values = _peaks(pixels, flat)
        log.info("The masks have blurred edges, as JPEG leaves them, so each pixel counts as the nearest class.")
    if flat.total() < pixels.total() / 5 or len(values) > VOID:
        raise LadleError(
            f"The targets of {index.origin} are pictures and not masks, or have over {VOID} classes. "
            "For target images, use recipe=autoencoder/image_to_image."
        )
    if has_two_marks := values == [0, 1, VOID] and not is_mixed and void is None:
        log.info("Some masks mark with 1 and the others with 255, so both are the foreground.")
        values = [0, VOID]
    names = _names(values, index.mask_classes, palette)
    void = [value for value in values if _is_void(value, values, names)] if void is None else void
    if len(values := [value for value in values if value not in void]) < 2:
        raise LadleError(
            f"The masks of {index.origin} have only the value {listed(map(name_of, values))}, so nothing is marked."
        )
    usual = ("background", "foreground") if len(values) == 2 and values[0] in (0, CLEAR) else map(name_of, values)
    called = tuple(names.get(value, name) for value, name in zip(values, usual, strict=True))
    if len(set(called)) < len(called):
        called = tuple(f"{name} {name_of(value)}" for name, value in zip(called, values, strict=True))
    unlabelled = f" {listed(map(name_of, void))} is void, and neither learnt nor scored." if void else ""
    log.info(f"The masks have {len(values)} classes: {listed(called, 12)}.{unlabelled}")
    return ClassMapCodec(
        shape=(1, *shape[1:]),
        values=tuple(values),
        names=called,
        void=tuple(void),
        palette=palette,
        is_noisy=is_noisy,
        also=(1,) if has_two_marks else (),
    )


def _shared_palette(masks: Sequence[Item]) -> tuple[int, ...]:
    """Return the palette that all masks have, if they do. A file may leave out the end of it."""
    palettes = set()
    for mask in masks:
        with contextlib.suppress(BadItem), opened(mask) as image:
            if image.mode != "P":
                return ()
            palettes.add(tuple(image.getpalette() or ()))
    longest = max(palettes, key=len, default=())
    return longest if all(one == longest[: len(one)] for one in palettes) else ()


def _surveyed(masks: Sequence[Item], by_index: bool) -> tuple[Counter[int], Counter[int], bool]:
    """Return the sums of `_counts`, and whether any one mask has both 1 and 255."""
    pixels, flat, is_mixed = Counter[int](), Counter[int](), False
    for own, own_flat in in_parallel(lambda mask: _counts(mask, by_index), masks):
        pixels.update(own)
        flat.update(own_flat)
        is_mixed = is_mixed or {1, VOID} <= own.keys()
        if flat.total() < pixels.total() / 5 and len(pixels) > MOST_VALUES:  # They are pictures.
            break
        if len(pixels) > MOST_VALUES:
            pixels = Counter(dict(pixels.most_common(MOST_VALUES // 4)))
            flat = Counter({value: flat[value] for value in pixels})
    return pixels, flat, is_mixed


def _counts(mask: Item, by_index: bool) -> tuple[dict[int, int], dict[int, int]]:
    """Count each value's pixels, and those of them that are like their neighbours to the right and below."""
    with contextlib.suppress(BadItem):
        found, which = distinct(values_of(mask, by_index))
        inner = which[:-1, :-1]
        flat = inner[(inner == which[1:, :-1]) & (inner == which[:-1, 1:]) & (inner == which[1:, 1:])]
        own, own_flat = (np.bincount(some.ravel(), minlength=len(found)).tolist() for some in (which, flat))
        return dict(zip(found.tolist(), own, strict=True)), dict(zip(found.tolist(), own_flat, strict=True))
    return {}, {}


def _are_numbers(values: Sequence[int]) -> bool:
    """Say whether the values other than 255 count the classes, and are no levels of grey or colours."""
    own = [value for value in values if value != VOID]
    return bool(own) and min(own) >= 0 and max(own) < max(SMALL_NUMBER, 2 * len(own))


def _are_noisy(pixels: Counter[int], flat: Counter[int]) -> bool:
    """Say whether some values come from compression or smoothing: they lie only along edges, or are nearly white."""
    strays, greys = [one for one in pixels if flat[one] < LEAST_FLAT * pixels[one]], sorted(pixels)
    if greys and 0 <= greys[0] < greys[-1] <= VOID and not _are_numbers(greys):
        return sum(greys[0] < one < greys[-1] for one in strays) > 1 or greys[-2] >= NEARLY_WHITE
    return len(strays) > MOST_STRAYS


def _peaks(pixels: Counter[int], flat: Counter[int]) -> list[int]:
    """Return the values of the large even areas. Of white lines too thin to have any, it is the farthest value."""
    peaks, total = list[int](), pixels.total()

    def gap(value: int) -> int:
        own, *others = as_rgba(np.array([value, *peaks])).astype(int)
        return min((int(np.abs(own - other).max()) for other in others), default=APART)

    for value, count in flat.most_common(2000):
        apart = APART // 4 if count >= max(pixels[value] / 2, 1e-3 * total) else APART
        if count >= max(LEAST_FLAT * pixels[value], 1e-5 * total, 8) and gap(value) >= apart:
            peaks.append(value)
    if len(peaks) == 1 and gap(farthest := max(pixels, key=gap)) >= APART:
        peaks.append(farthest)
    return sorted(peaks)


def _names(values: list[int], given: Sequence[MaskClass], palette: Sequence[int]) -> dict[int, str]:
    """Return the names by value. A plain list names the numbers from 0 or from 1, or else the values in their order."""
    names, numbers = [one.name for one in given], [value for value in values if value != VOID]
    if not given:
        return {}
    ways = [dict(zip(own, names, strict=True)) for own in zip(*(one.values for one in given), strict=False)]
    if palette and ways and max(ways[0]) >= COLOUR:
        colours = values_of(Stack(np.array(palette, np.uint8).reshape(1, -1, 1, 3), "").rows()[0], False).ravel()
        ways.append({value: ways[0][colours[value]] for value in values if colours[value] in ways[0]})
    best = max(ways, key=lambda way: len(way.keys() & values), default={})
    if len(best.keys() & values) > len(values) / 2:
        return best
    if not ways and len(numbers) > 1 and numbers[0] >= 0 and numbers[-1] < len(names):
        return dict(enumerate(names))
    classes = [value for value in values if not _is_void(value, values, {})]
    has_order = len(classes) == 2 or (classes[-1] < COLOUR and not ways)
    if has_order and len(classes) - len(names) in ((0, 1) if classes[0] in (0, CLEAR) else (0,)):
        return dict(zip(classes, ["background", *names][-len(classes) :], strict=True))
    log.warning(
        f"The file of classes does not say which of its {len(names)} names is for which value, so it is not used."
    )
    return {}


def is_void_name(name: str) -> bool:
    return name.lower().strip("_") in VOID_NAMES


def _is_void(value: int, values: list[int], names: dict[int, str]) -> bool:
    """255 is void beside class numbers. It is a class where it is the only foreground, or one of some greys."""
    if value in names:
        return is_void_name(names[value])
    return value == VOID and len(values) > 2 and _are_numbers(values)


def masks_of(spec: Spec) -> ClassMapCodec:
    assert isinstance(spec.output, ClassMapCodec)
    return spec.output
