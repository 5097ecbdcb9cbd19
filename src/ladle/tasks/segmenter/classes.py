"""Work out from the masks which values are classes, what those are called, and which masks do not fit their images."""

import contextlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ladle.console import log
from ladle.data import SKIPPED, Index, Item, Spec
from ladle.data.codecs.image import ImageCodec
from ladle.data.codecs.image.pixels import opened
from ladle.data.codecs.image.segments import CLEAR, COLOUR, VOID, ClassMapCodec, as_rgba, distinct, name_of, values_of
from ladle.data.items import BadItem, Stack
from ladle.data.lazy import taken
from ladle.data.store.parallel import in_parallel
from ladle.errors import LadleError, counted, listed
from ladle.tensors import Dataset

MOST_SURVEYED = 5000
LEAST_FLAT = 0.25  # Of the pixels of a class's own value, at least this share lie among their like.
MOST_STRAYS, APART = 8, 48  # Masks with more values that do not are noisy, and their classes differ by so many levels.
VOID_NAMES = "void", "ignore", "ignored"


def class_map_codec(index: Index, shape: Sequence[int], void: Sequence[int] | None) -> ClassMapCodec:
    """Return the codec of an index's masks. `void` has the values that are not labelled, if the user has said."""
    masks = taken(index.target_images, np.arange(0, len(index), len(index) // MOST_SURVEYED + 1))
    palette, pixels, flat = _shared_palette(masks), Counter[int](), Counter[int]()
    for own, own_flat in in_parallel(lambda mask: _counts(mask, bool(palette)), masks):
        pixels.update(own)
        flat.update(own_flat)
        if len(pixels) > 2**16:
            break
    values = sorted(pixels)
    if is_noisy := sum(flat[value] < LEAST_FLAT * pixels[value] for value in values) > MOST_STRAYS and not _all_named(
        values, index
    ):
        values = _peaks(pixels, flat)
        log.info("The masks have blurred edges, as JPEG leaves them, so each pixel counts as the nearest class.")
    if flat.total() < pixels.total() / 5 or len(values) > VOID:
        raise LadleError(
            f"The targets of {index.origin} are pictures and not masks, or have over {VOID} classes. "
            "For target images, use recipe=autoencoder/image_to_image."
        )
    names = _names(values, index.mask_names, palette)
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
        shape=(1, *shape[1:]), values=tuple(values), names=called, void=tuple(void), palette=palette, is_noisy=is_noisy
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


def _counts(mask: Item, by_index: bool) -> tuple[dict[int, int], dict[int, int]]:
    """Count each value's pixels, and those of them that are like their neighbours to the right and below."""
    with contextlib.suppress(BadItem):
        found, which = distinct(values_of(mask, by_index))
        inner = which[:-1, :-1]
        flat = inner[(inner == which[1:, :-1]) & (inner == which[:-1, 1:]) & (inner == which[1:, 1:])]
        own, own_flat = (np.bincount(some.ravel(), minlength=len(found)).tolist() for some in (which, flat))
        return dict(zip(found.tolist(), own, strict=True)), dict(zip(found.tolist(), own_flat, strict=True))
    return {}, {}


def _all_named(values: Sequence[int], index: Index) -> bool:
    return len(values) <= len(index.mask_names) + 2


def _peaks(pixels: Counter[int], flat: Counter[int]) -> list[int]:
    """Return the values of the large even areas. Of white lines too thin to have any, it is the farthest value."""
    peaks: list[int] = []

    def gap(value: int) -> int:
        own, *others = as_rgba(np.array([value, *peaks])).astype(int)
        return min((int(np.abs(own - other).max()) for other in others), default=APART)

    for value, count in flat.most_common(2000):
        if count >= max(LEAST_FLAT * pixels[value], 1e-5 * pixels.total(), 8) and gap(value) >= APART:
            peaks.append(value)
    if len(peaks) == 1 and gap(farthest := max(pixels, key=gap)) >= APART:
        peaks.append(farthest)
    return sorted(peaks)


def _names(values: list[int], given: Sequence[tuple[str, int | None]], palette: Sequence[int]) -> dict[int, str]:
    """Return the names by value. A plain list names the numbers from 0 or from 1, or else the values in their order."""
    names, numbers = [name for name, _ in given], [value for value in values if value != VOID]
    if not given:
        return {}
    if given[0][1] is not None:
        by_value = {value: name for name, value in given if value is not None}
        if palette and max(by_value) >= COLOUR:
            colours = values_of(Stack(np.array(palette, np.uint8).reshape(1, -1, 1, 3), "").rows()[0], False).ravel()
            return {value: by_value[colours[value]] for value in values if colours[value] in by_value}
        return by_value
    if len(numbers) > 1 and numbers[0] >= 0 and numbers[-1] < len(names):
        return dict(enumerate(names))
    classes = [value for value in values if not _is_void(value, values, {})]
    has_order = len(classes) == 2 or classes[-1] < COLOUR
    if has_order and len(classes) - len(names) in ((0, 1) if classes[0] in (0, CLEAR) else (0,)):
        return dict(zip(classes, ["background", *names][-len(classes) :], strict=True))
    log.warning(
        f"The file of classes does not say which of its {len(names)} names is for which value, so it is not used."
    )
    return {}


def _is_void(value: int, values: list[int], names: dict[int, str]) -> bool:
    """255 is void beside class numbers. It is a class where it is the only foreground, or the last of even steps."""
    if value in names:
        return names[value].lower() in VOID_NAMES
    return (
        value == VOID and values[-1] == VOID and values[0] >= 0 and len(values) > 2 and int(np.ptp(np.diff(values))) > 2
    )


def masks_of(spec: Spec) -> ClassMapCodec:
    assert isinstance(spec.output, ClassMapCodec)
    return spec.output


def without_misfits(data: Dataset) -> Dataset:
    """Name the masks that have another size than their images. Those of another shape too are skipped."""

    def sizes(row: int) -> list[float]:
        return [
            *(
                own
                for items in (data.index.items, data.index.target_images)
                for own in ImageCodec.sizes([items[row]])[0, :2]
            )
        ]

    rows = np.flatnonzero(data.splits != SKIPPED)
    own, theirs = np.array([*in_parallel(sizes, rows.tolist())]).reshape(-1, 2, 2).transpose(1, 0, 2)
    is_distorted = np.abs(own[:, 0] * theirs[:, 1] / own[:, 1] - theirs[:, 0]) > 1 + 0.01 * theirs[:, 0]
    if len(scaled := rows[(own != theirs).any(axis=1) & ~is_distorted]):
        which = listed(taken(data.index.names, scaled), 3)
        log.warning(f"The masks of {counted(len(scaled), 'image')} have another size, and are scaled to fit: {which}.")
    if is_distorted.mean() > 1 / 2:
        first = np.argmax(is_distorted)
        raise LadleError(
            f"Most masks have another shape than their images. {data.index.names[rows[first]]} is "
            + "{:.0f}x{:.0f}, and its mask {:.0f}x{:.0f} (height x width).".format(*own[first], *theirs[first])
        )
    return data.without(
        np.isin(np.arange(len(data.index)), rows[is_distorted]), "whose mask has another size and shape"
    )
