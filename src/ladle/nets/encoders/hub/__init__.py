"""`net=hub`: any encoder of images, text or sound that transformers knows, with one adapter to a modality."""

from collections.abc import Mapping
from pathlib import Path

from ladle.data import Codec, Index
from ladle.data.codecs import Framing
from ladle.data.codecs.registry import codec_class
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders.hub.base import HubEncoder
from ladle.nets.encoders.hub.files import fetch
from ladle.nets.encoders.hub.images import ImageEncoder
from ladle.nets.encoders.hub.sounds import SoundEncoder
from ladle.nets.encoders.hub.texts import TextEncoder
from ladle.settings import Section, build, check
from ladle.user_code import TARGET

ADAPTERS: dict[str, type[HubEncoder]] = {"image": ImageEncoder, "text": TextEncoder, "sound": SoundEncoder}


def is_hub(section: Section) -> bool:
    return section.get("source") == "hub" and TARGET not in section


def hub_sections(net: Section) -> dict[str, Section]:
    """Return a `net` section if it is the hub's, or else those in it that are, by a name for a copy of their files."""
    inner = {f"hub-{key}": own for key, own in net.items() if key in ADAPTERS and isinstance(own, Mapping)}
    return {name: own for name, own in ({"hub": net} | inner).items() if is_hub(own)}


def with_copies(net: Section, copies: Path) -> Json:
    """Return a `net` section that leads to those copies of its encoders' files that are in a folder."""
    found = {
        name: {**own, "folder": str(copies / name)}
        for name, own in hub_sections(net).items()
        if (copies / name).is_dir()
    }
    return found.get("hub") or {**net, **{name.removeprefix("hub-"): own for name, own in found.items()}}


def _adapter(modality: str) -> type[HubEncoder]:
    if modality not in ADAPTERS:
        raise LadleError(f"net=hub is for images, text and sound, and this data is {modality}s. Use net=mlp.")
    return ADAPTERS[modality]


def hub_codec(section: Section, index: Index, framing: Framing) -> Codec:
    """The codec that the encoder of a `net` section dictates."""
    adapter = _adapter(codec_class(index).modality)
    if section.get("name") is None:
        raise LadleError("net=hub needs net.name: a repository such as facebook/dinov2-small, or a folder.")
    name = check("net.name", section["name"], str)
    folder = fetch(section.get("folder") or name)
    return adapter.codec(folder, name, index.sample(index.items), framing, bool(section.get("ngrams")))


def hub_encoder(codec: Codec, name: str, values: Section) -> HubEncoder:
    adapter = _adapter(codec.modality)
    if codec.modality != "image" and not codec.variant:
        raise LadleError(f"{name} decodes {codec.modality} in its own way. Give the DataModule the same `net`.")
    if codec.modality != "image" and values.get("int8"):
        raise LadleError(f"net.int8 is for images, and this data is {codec.modality}s.")
    values = {key: value for key, value in values.items() if key != "int8" or codec.modality == "image"}
    return build(adapter, "net", values, codec, name)
