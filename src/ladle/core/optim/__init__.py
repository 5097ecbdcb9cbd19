"""Build optimizers from the `optim` section."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import nn
from torch.optim import Optimizer

from ladle import user_code
from ladle.core.optim.groups import Group, Groups
from ladle.core.optim.muon import Muon
from ladle.errors import LadleError
from ladle.files import Json
from ladle.nets.encoders import Encoder
from ladle.nets.heads import HeadedNet
from ladle.settings import Count, Fraction, NonNegative, Positive, Section, build, check, choose, defaults
from ladle.user_code import TARGET

ParamGroups = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Optim(ABC):
    lr: Positive
    weight_decay: NonNegative
    pretrained_lr_scale: NonNegative
    clip: Positive | None
    accumulate: Count
    groups: dict[str, Section] | None

    @abstractmethod
    def _create(self, groups: ParamGroups) -> Optimizer: ...

    def create(self, net: nn.Module, named: Groups | None = None, lr_scale: float = 1.0, prefix: str = "") -> Optimizer:
        """Build the optimizer. Biases and gains do not decay, and pretrained weights get a scaled learning rate."""
        pretrained = {
            w for part in net.modules() if isinstance(part, Encoder) and part.pretrained for w in part.parameters()
        }
        tables = {part.weight for part in net.modules() if isinstance(part, nn.Embedding)}
        # A head with one output is a single row, and would pass for a gain.
        heads = {
            w
            for part in net.modules()
            if isinstance(part, HeadedNet)
            for w in part.head.parameters()
            if w.shape[1:] > (1,)
        }
        groups: dict[str, dict[str, Any]] = {}
        for path, weight in ((path, weight) for path, weight in net.named_parameters() if weight.requires_grad):
            own_name, own = (named.of if named else {}).get(weight, ("", Group(match="*")))
            is_matrix, is_pretrained = weight.squeeze().ndim > 1 or weight in heads, weight in pretrained
            hidden = is_matrix and weight not in tables and "head" not in path.split(".")
            kind = "hidden" if hidden else "head" if is_matrix else "biases"
            name = prefix + "_".join(filter(None, (own_name, "pretrained" if is_pretrained else "", kind)))
            usual_scale = lr_scale * (self.pretrained_lr_scale if is_pretrained else 1.0)
            usual_decay = self.weight_decay if is_matrix else 0.0
            settings = {
                "lr_scale": usual_scale if own.lr is None else own.lr / self.lr,
                "weight_decay": usual_decay if own.weight_decay is None else own.weight_decay,
            }
            groups.setdefault(name, {"params": [], "name": name, "hidden": hidden, **settings})["params"].append(weight)
        if not groups:
            raise LadleError("Every weight is frozen, so there is nothing to train.")
        optimizer = self._create(list(groups.values()))
        optimizer.register_load_state_dict_pre_hook(self._keep_settings)
        return optimizer

    def _keep_settings(self, optimizer: Optimizer, saved: Json) -> Json:
        """Take the momenta from a checkpoint, but the settings from the config, which a resume may have changed."""
        return {**saved, "param_groups": optimizer.state_dict()["param_groups"]}


@dataclass(frozen=True, kw_only=True)
class SgdOptim(Optim):
    momentum: Fraction

    def _create(self, groups: ParamGroups) -> Optimizer:
        return torch.optim.SGD(groups, self.lr, momentum=self.momentum, nesterov=self.momentum > 0)


@dataclass(frozen=True, kw_only=True)
class AdamWOptim(Optim):
    beta1: Fraction
    beta2: Fraction

    def _create(self, groups: ParamGroups) -> Optimizer:
        # A fused step unscales fp16 gradients by itself, which is too late for clipping.
        return torch.optim.AdamW(groups, self.lr, betas=(self.beta1, self.beta2), fused=self.clip is None)


@dataclass(frozen=True, kw_only=True)
class MuonOptim(AdamWOptim):
    momentum: Fraction

    def _create(self, groups: ParamGroups) -> Optimizer:
        return Muon(groups, self.lr, self.momentum, (self.beta1, self.beta2))


@dataclass(frozen=True, kw_only=True)
class OwnOptim(Optim):
    section: Section  # The `_target_` with its arguments.

    @classmethod
    def read(cls, section: Section) -> Self:
        values, names = {**defaults("optim/own"), **section}, [field.name for field in fields(Optim)]
        own = {key: value for key, value in values.items() if key not in (*names, "name", "_partial_")}
        parameters = inspect.signature(user_code.resolve(check("optim._target_", own[TARGET], str), "optim")).parameters
        for key, usual in (("lr", 0.001), ("weight_decay", 0.0)):
            if values[key] is None:
                is_known = key in parameters and isinstance(parameters[key].default, int | float)
                values[key] = float(parameters[key].default) if is_known else usual
        return build(cls, "optim", {key: values[key] for key in names} | {"section": own})

    def _create(self, groups: ParamGroups) -> Optimizer:
        try:
            optimizer = user_code.create({**self.section, "_args_": [groups]}, "optim", lr=self.lr)
        except (ValueError, TypeError, RuntimeError) as error:
            raise LadleError(f"{self.section[TARGET]} refuses this net or its settings: {error}") from error
        closure = inspect.signature(check("optim._target_", optimizer, Optimizer).step).parameters.get("closure")
        if closure is not None and closure.default is closure.empty:
            raise LadleError(f"{self.section[TARGET]} needs a closure, which Ladle's steps lack. See optim=lbfgs.")
        return optimizer

    def _keep_settings(self, optimizer: Optimizer, saved: Json) -> Json:
        """Keep a checkpoint's groups, where some optimizers hold state, and update only the configured settings."""
        named, fresh = (*self.section, "lr_scale", "weight_decay"), optimizer.state_dict()["param_groups"]
        pairs = zip(saved["param_groups"], fresh, strict=True)
        return {**saved, "param_groups": [old | {key: new[key] for key in named if key in new} for old, new in pairs]}


OPTIMIZERS: dict[str, type[Optim]] = {"sgd": SgdOptim, "adamw": AdamWOptim, "muon": MuonOptim}


def read_optim(section: Section | None) -> Optim:
    if section and TARGET in section:
        return OwnOptim.read(section)
    if section and section.get("name") == "lbfgs":
        raise LadleError(
            "optim=lbfgs solves the head of a frozen encoder, in a run of the classifier or the regressor. "
            "Use optim=adamw."
        )
    kind, values = choose(OPTIMIZERS, "optim", section)
    return build(kind, "optim", values)
