"""The `losses` and `metrics` sections name the user's functions, and bind them by key to a step's values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

from torch import Tensor, nn

from ladle import user_code
from ladle.errors import LadleError, listed
from ladle.files import Json
from ladle.nets.own import take_side_outputs
from ladle.settings import Section, check
from ladle.tensors import Batch

TASK = "task"  # The name of the task's own loss.
Values = Mapping[str, Tensor]


class BoundFunction(nn.Module):
    def __init__(self, key: str, function: Callable[..., Tensor], args: Sequence[str], weight: float = 1.0) -> None:
        super().__init__()
        self.key, self.function, self.args, self.weight = key, function, args, weight

    @classmethod
    def read(cls, key: str, section: Section, weight: float = 1.0) -> Self:
        rest = dict(check(key, section, Json))
        args = check(f"{key}.args", rest.pop("args", ["output", "target"]), list[str | int])
        return cls(key, user_code.function(rest, key), [str(arg) for arg in args], weight)

    def arguments(self, values: Values) -> list[Tensor]:
        if lacking := [arg for arg in self.args if arg not in values]:
            raise LadleError(f"{self.key}.args names {listed(lacking)}, and the step has: {listed(values, 20)}.")
        return [values[arg] for arg in self.args]

    def forward(self, values: Values) -> Tensor:
        return self.function(*self.arguments(values))


class ExtraLosses(nn.Module):
    """The weighted sum of the task's loss and the user's. Those that are modules can have weights to train."""

    def __init__(self, section: Section, teacher: BoundFunction | None = None) -> None:
        super().__init__()
        self.by_name: dict[str, BoundFunction] = {}
        for name, own in {TASK: {}, **section}.items():
            rest, key = dict(check(f"losses.{name}", own, Json)), f"losses.{name}"
            weight = check(f"{key}.weight", rest.pop("weight", 1.0), float)
            if name == TASK and teacher is not None:
                weight *= 1 - teacher.weight
            if name == TASK and not rest:
                self.by_name[name] = BoundFunction(key, nn.Identity(), ["loss"], weight)
            else:
                self.by_name[name] = BoundFunction.read(key, rest, weight)
        if teacher is not None:
            self.by_name["teacher"] = teacher
        self.terms = nn.ModuleList(self.by_name.values())

    @property
    def is_plain(self) -> bool:
        return len(self.terms) == 1 and self.by_name[TASK].weight == 1 and self.by_name[TASK].args == ["loss"]

    def forward(self, values: Values) -> dict[str, Tensor]:
        each = {name: term(values).mean() for name, term in self.by_name.items()}
        total = sum(self.by_name[name].weight * value for name, value in each.items())
        return {**{f"{name}_loss": value for name, value in each.items()}, "loss": total}


class ExtraMetrics:
    """The user's metrics. Each is called once, on the values of a whole split."""

    def __init__(self, section: Mapping[str, Section]) -> None:
        self.by_name: dict[str, BoundFunction] = {}
        self.signs: dict[str, int] = {}
        for name, own in section.items():
            rest = dict(check(f"metrics.{name}", own, Json))
            higher = check(f"metrics.{name}.higher_is_better", rest.pop("higher_is_better", True), bool)
            self.by_name[name], self.signs[name] = BoundFunction.read(f"metrics.{name}", rest), 1 if higher else -1

    def signs_beside(self, monitors: Mapping[str, int]) -> dict[str, int]:
        """Return a task's monitors together with these metrics."""
        if taken := monitors.keys() & self.signs.keys():
            raise LadleError(f"The task has its own score named {min(taken)}. Give metrics.{min(taken)} another name.")
        return {**monitors, **self.signs}

    def arguments(self, net: nn.Module, values_of: Callable[[Batch], Batch], batch: Batch) -> Batch:
        """Return what the metrics need of a batch, of its values, and of what else the net has returned for it."""
        take_side_outputs(net)  # Discard those of an earlier batch.
        own = values_of(batch)
        values = batch | take_side_outputs(net) | own
        return {
            f"bound/{arg}": value
            for metric in self.by_name.values()
            for arg, value in zip(metric.args, metric.arguments(values), strict=True)
        }

    def scores(self, outputs: Values) -> dict[str, float]:
        values, scores = {key.removeprefix("bound/"): v for key, v in outputs.items() if key.startswith("bound/")}, {}
        for name, metric in self.by_name.items():
            value = metric(values)
            scores[name] = float(value.double().mean() if isinstance(value, Tensor) else value)
            getattr(metric.function, "reset", lambda: None)()  # A torchmetrics metric keeps state between calls.
        return scores
