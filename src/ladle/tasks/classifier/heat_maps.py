"""Show where an image or a spectrogram supports an answer, with class activation maps (Zhou et al., 2016)."""

import numpy as np
from PIL import Image
from torch import Tensor, nn

from ladle.data import Array
from ladle.errors import LadleError
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.encoders.hub.sounds import SoundEncoder
from ladle.nets.heads import HeadedNet

LEAST_SIDE = 192  # A picture is enlarged until its longer side has at least this many pixels.
# Each level of heat has a row of red, green, blue and opacity. Cold places are dimmed.
LEVELS = (0, 0.35, 0.7, 1)
COLOURS = np.array([(0, 0, 40, 0.6), (120, 0, 120, 0.3), (255, 90, 0, 0.4), (255, 230, 0, 0.5)])


class NoMaps(LadleError):
    pass


def heat(net: HeadedNet, batch: Tensor, answers: Tensor, are_rivals: bool) -> Tensor:
    """Return for each input how much more each place supports its answer than a typical place does, from 0 to 1."""
    evidence = None
    if isinstance(net.head, nn.Linear):
        weights = net.head.weight[answers]
        # What speaks for all classes alike decides nothing.
        evidence = _evidence(net.encoder, batch, weights - net.head.weight.mean(dim=0) if are_rivals else weights)
    if evidence is None:
        raise NoMaps("Heat maps need a net that keeps its input's layout: small_conv, or most of timm's and the hub's.")
    return evidence.relu() / evidence.amax(dim=(1, 2), keepdim=True).clamp(min=1e-12)


def _evidence(encoder: Encoder, batch: Tensor, weights: Tensor) -> Tensor | None:
    if isinstance(body := encoder.body, ImageEncoder) and (found := body.evidence(batch, weights)) is not None:
        return found
    maps, pooled = _maps(body, batch)
    if maps is None:
        return None
    maps = maps - maps.flatten(2).median(dim=2).values[..., None, None]  # What is everywhere points nowhere.
    if encoder.features == maps[0].numel():  # The features are the map itself.
        return (weights.view_as(maps) * maps).sum(dim=1)
    of_channels = weights[:, :pooled].unflatten(1, (-1, maps.shape[1])).sum(dim=1)
    return (of_channels[..., None, None] * maps).sum(dim=1)


def _maps(body: nn.Module, batch: Tensor) -> tuple[Tensor | None, int | None]:
    """Return the feature maps, and how many leading features are pooled from them, or None if all of them are."""
    if isinstance(body, Backbone):
        maps = body.pooled_map(batch)
        return maps, (None if maps is None else maps.shape[1])
    if isinstance(body, SoundEncoder):
        return body.frames(batch), None
    return body.with_maps(batch).maps if isinstance(body, ImageEncoder) else body(batch).maps, None


def overlay(picture: Array, heat: Array) -> Array:
    """Draw a heat map over a uint8 H x W x C picture, and return it as RGB. A small picture is enlarged."""
    zoom = -(-LEAST_SIDE // max(picture.shape[:2]))
    picture = picture[..., : 3 if picture.shape[2] >= 3 else 1].repeat(zoom, axis=0).repeat(zoom, axis=1)
    smooth = np.asarray(Image.fromarray(heat).resize(picture.shape[1::-1], Image.Resampling.BILINEAR))
    *colour, opacity = (np.interp(smooth, LEVELS, own) for own in COLOURS.T)
    return (picture + opacity[..., None] * (np.dstack(colour) - picture.astype(float))).round().astype(np.uint8)
