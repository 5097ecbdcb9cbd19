"""A run may take an encoder, a teacher and initial weights from other runs. It keeps copies, to stand alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import safetensors.torch

from ladle.config.overrides import Config, flat
from ladle.core.data import TaskData
from ladle.data.splits.record import trainer_of
from ladle.errors import LadleError
from ladle.files import writing
from ladle.inference import Model
from ladle.learners import Learner
from ladle.nets.encoders.backbone import Backbone
from ladle.nets.encoders.hub import files as hub_files
from ladle.nets.encoders.hub import hub_sections, with_copies
from ladle.settings import check
from ladle.tasks import load

MODELS = {"encoder": "data.encoder", "teacher": "teacher.path"}


@dataclass(frozen=True)
class ParentRuns:
    models: dict[str, Model]
    copies: Path | None  # This is the run's `borrowed` folder, once the run has been recorded.

    @classmethod
    def load(cls, config: Config, run: Path | None, device: str, trust_code: bool) -> Self:
        values, copies = dict(flat(config)), run and run / "borrowed"
        paths = {role: check(key, values[key], str) for role, key in MODELS.items() if values.get(key)}
        return cls(
            {role: load(copies / role if copies else p, device, trust_code) for role, p in paths.items()}, copies
        )

    def runs(self, config: Config) -> list[Path]:
        """Return the runs, model folders and files of weights whose training items must stay out of this run's test."""
        paths = [
            *filter(None, (model.card.folder for model in self.models.values())),
            *map(Path, _initial_paths(config)),
        ]
        return list(dict.fromkeys(map(trainer_of, paths)))

    def net(self, config: Config) -> Config:
        """Return the `net` section, which leads to the run's own copy of a pretrained encoder once there is one."""
        if self.copies and (file := onnx_copy(self.copies)):
            return config["net"] | {"path": str(file)}
        return with_copies(config["net"], self.copies) if self.copies else config["net"]

    def restore_weights(self, learner: Learner[TaskData], member: str) -> None:
        """Give a learner the first weights that the run has kept for it."""
        if self.copies and ((file := _initial(self.copies, member)).exists() or learner.config["init"]["path"]):
            try:
                saved = safetensors.torch.load(file.read_bytes())
                learner.state.load_state_dict({key: saved[key] for key in learner.state.state_dict()})
            except (OSError, KeyError, safetensors.SafetensorError) as error:
                raise LadleError(f"{file} is missing or damaged.") from error

    def keep(self, run: Path, config: Config, learners: Mapping[str, Learner[TaskData]]) -> None:
        data = next(iter(learners.values())).data
        for role, model in self.models.items():
            model.write(run / "borrowed" / role)
        if data.spec.codec.variant:
            data.spec.codec.save(run / "borrowed")
        used = {"hub", *(f"hub-{codec.modality}" for codec in data.spec.inputs.values())}
        for name, net in hub_sections(config["net"]).items():
            if name in used and "folder" not in net:
                hub_files.copy(hub_files.fetch(net["name"]), run / "borrowed" / name)
        if onnx := data.settings.onnx:
            with writing(run / "borrowed" / "onnx" / onnx.path.name.lstrip(".")) as file:
                file.write(onnx.path.read_bytes())
        for member, learner in learners.items():
            is_frozen = any(isinstance(part, Backbone) and part.frozen for part in learner.state.modules())
            if is_frozen or learner.config["init"]["path"]:
                weights = {key: value.contiguous().clone() for key, value in learner.state.state_dict().items()}
                with writing(_initial(run / "borrowed", member)) as file:
                    file.write(safetensors.torch.save(weights))


def _initial(copies: Path, member: str) -> Path:
    return copies / (f"initial-{member}.safetensors" if member else "initial.safetensors")


def onnx_copy(copies: Path) -> Path | None:
    """Return the run's copy of an ONNX net. It keeps its name, which may tell its preprocessing."""
    return next((copies / "onnx").glob("[!.]*"), None)


def _initial_paths(config: Config) -> list[str]:
    return [str(value) for key, value in flat(config) if f".{key}".endswith(".init.path") and value]
