"""What the encoders from transformers share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import nn

from ladle.data import Codec, Item
from ladle.data.codecs import Framing
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders.hub import files
from ladle.tensors import to_tensor

MOST_MISSING = 0.1  # The share of weights that a folder may lack: a model has a few that only pretraining uses.


class HubEncoder(nn.Module, ABC):
    """It is built from the files of `name`, or of their copy in `folder`. A saved model has `config` in their place."""

    tower: ClassVar[str]  # The attribute that holds this modality's half of a model such as CLIP.
    inputs: ClassVar[tuple[str, ...]]  # What such a model calls its input.
    pretrained = True
    features: int

    def __init__(
        self, codec: Codec, name: str, frozen: bool, folder: str | None, config: Json | None, uses_pooler: bool = False
    ) -> None:
        super().__init__()
        is_path = Path(name).is_absolute() or name.startswith(("~", ".")) or name.count("/") > 1 or Path(name).is_dir()
        self.name, self.frozen = Path(name).name if is_path else name, frozen  # A saved model names no folder.
        self.folder = None if config else files.fetch(folder or name)
        self.credit = self.name, self.folder and files.licence(self.folder)
        self.config = files.read_config(self.folder, name) if self.folder else dict(config or {})
        whole, missing = files.build(self.config, name, self.folder)
        self.config = json.loads(whole.config.to_json_string(use_diff=False)) | {"_name_or_path": ""}
        self.model = whole.get_encoder() if whole.config.is_encoder_decoder else getattr(whole, self.tower, whole)
        self.model.requires_grad_(not frozen)
        self.is_tower = self.model is getattr(whole, self.tower, None)
        # Many models come without their pooler's weights, and only pretraining has used that of a model like BERT.
        weights = list(getattr(getattr(self.model, "pooler", None), "parameters", list)())
        self.lacks_pooler = bool(weights) and (not uses_pooler or not missing.isdisjoint(weights))
        if self.lacks_pooler:
            self.model.pooler = None
        if self.model.main_input_name not in self.inputs:
            raise LadleError(f"{name} does not take {codec.modality}s, which this data is.")
        weights = list(self.model.parameters())
        if (lacking := sum(weight in missing for weight in weights)) > MOST_MISSING * len(weights):
            raise LadleError(f"{name} lacks {lacking:,} of the {len(weights):,} tensors that its config calls for.")

    def measure(self, codec: Codec) -> None:
        """Set `features` by a trial pass. The end of each subclass's constructor calls it."""
        blank = to_tensor(codec, torch.from_numpy(codec.blank()[None]))
        with torch.no_grad(), files.reading(f"{self.name} for inputs of shape {codec.shape}"):
            self.features = self.eval()(blank).pooled.shape[1]
        self.train()

    @classmethod
    @abstractmethod
    def codec(cls, folder: Path, name: str, sample: Sequence[Item], framing: Framing, ngrams: bool) -> Codec:
        """The preprocessing that the model was trained with, for some training items."""

    def architecture(self) -> Json:
        return {"source": "hub", "name": self.name, "config": self.config}

    def train(self, mode: bool = True) -> Self:
        """A frozen encoder has no dropout, and keeps its batch-norm statistics."""
        return super().train(mode and not self.frozen)
