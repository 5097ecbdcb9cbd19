"""Train a task's LightningModule by gradient descent, under a Trainer with the run's callbacks."""

from functools import partial
from pathlib import Path
from typing import TypeVar, cast

import torch

from ladle.callbacks.best_score import Standing
from ladle.callbacks.ramps import Ramps
from ladle.checkpoints import Checkpoint, Damaged, latest, read_checkpoint
from ladle.console import log, muted, nearby
from ladle.core.data import TaskData
from ladle.core.distillation import teacher_loss
from ladle.core.extras import ExtraLosses
from ladle.core.module import TaskModule
from ladle.core.optim import OwnOptim
from ladle.core.supervised.data import SupervisedData
from ladle.core.supervised.loss import mean_loss
from ladle.data import Stream
from ladle.errors import LadleError, WorseThanConstant, counted
from ladle.files import Json
from ladle.inference import Model, SupervisedModel
from ladle.learners import Learner
from ladle.learners.lightning.trainer import check_trainer, fit
from ladle.loggers import Loggers
from ladle.settings import build, check, parameters_of
from ladle.tensors import Batch
from ladle.user_code import TARGET, resolve

DIVERGED = 1.25  # Training has diverged if its loss is more than this many times that of a constant answer.
CHECKED_ITEMS = 300

Data = TypeVar("Data", bound=TaskData, covariant=True)


class LightningLearner(Learner[Data]):
    """Train a module of the class `kind`. A plan's member may wait until `start_epoch`."""

    uses_ranks = takes_steps = True

    def __init__(
        self, kind: type[TaskModule], config: Json, data: Data, teacher: Model | None = None, start_epoch: int = 0
    ) -> None:
        self.module = module = _build_module(_chosen(kind, config["task"].get("module")), config, data, teacher)
        if getattr(module, "build_net", None) is not getattr(kind, "build_net", None):
            self.code = {"module": config["task"]["module"]}
        super().__init__(config, data, module.monitors)
        self.state, self.net, self.spec, self.start_epoch = module, module.net, module.spec, start_epoch
        module.own_metrics, module.monitors, module.is_in_a_run = self.metrics, self.monitors, True
        self.monitor = module.monitor
        self.ramps = Ramps(check("ramps", config["ramps"], Json), module)
        if module.groups.of and not any(weight.requires_grad for weight in module.parameters()):
            raise LadleError("optim.groups freezes every weight, so there is nothing to train.")
        if config["task"].get("module"):
            _check_optimizers(module.configure_optimizers())
        elif isinstance(module.optim, OwnOptim):
            module.configure_optimizers()  # This refuses a bad optimizer before anything is written.

    @property
    def stream(self) -> Stream:
        return getattr(self.module, "main_stream", None) or self.data.main_stream

    @property
    def steps_per_epoch(self) -> int:
        return self.settings.steps_per_epoch(self.stream.steps_per_epoch)

    @property
    def first_step(self) -> int:
        return self.start_epoch * self.steps_per_epoch

    @property
    def total_steps(self) -> int:
        return self.settings.total_steps(self.steps_per_epoch)

    def check(self) -> None:
        check_trainer(self)
        parts = self.settings.ranks * self.module.optim.accumulate
        for one in (self.stream, *getattr(self.module, "extra_streams", self.data.extra_streams).values()):
            if one.batch_size // one.unit < parts * self.module.least_units:
                raise LadleError(
                    f"A batch of {one.batch_size} items cannot be shared out in {parts} parts. "
                    "Raise data.batch_size, or lower trainer.devices or optim.accumulate."
                )

    def check_resume(self, folder: Path, has_model: bool, is_finished: bool) -> None:
        (checkpoint, step), ranks = latest(folder), self.settings.ranks
        if checkpoint is None and has_model:
            raise LadleError(f"{folder} has lost its checkpoints, so there is none to go on from. Start a new run.")
        if step > self.total_steps or (step == self.total_steps and is_finished):
            raise LadleError(
                f"The run is at step {step:,}, and would end at step {self.total_steps:,}. "
                "Raise trainer.max_epochs or trainer.max_steps."
            )
        if checkpoint and (before := read_checkpoint(checkpoint)["world_size"]) != ranks:
            log.warning(
                f"Trained by {counted(before, 'process', 'processes')} so far, and by {ranks} from here: "
                "the result will differ a little from an unbroken run's."
            )
        log.info(f"Resuming at step {step:,} of {self.total_steps:,}.")

    def announce(self, folder: Path) -> None:
        config, settings = self.config, self.settings
        weights = sum(weight.numel() for weight in self.module.parameters() if weight.requires_grad)
        what = (
            f"{config['net'].get(TARGET, config['net']['name'])} with {config['optim']['name']} ({weights:,} weights)"
        )
        where = (f"{settings.ranks} x " if settings.ranks > 1 else "") + settings.device_type
        log.info(f"Training {what} for {counted(self.total_steps, 'step')} on {where}, in {nearby(folder)}")

    def train(self, folder: Path, loggers: Loggers) -> None:
        self.module.first_step = self.ramps.first_step = self.first_step
        with muted():
            checkpoint, _ = latest(folder)
        fit(self, folder, loggers, checkpoint)

    def restore(self, folder: Path, last: bool = False) -> Json:
        """Keep the last step, unless an earlier one did better on validation data by more than chance."""
        with muted():
            path, _ = latest(folder)
        assert path is not None
        kept = final = read_checkpoint(path)
        standing = Standing(**final["callbacks"]["BestScore"])
        if not last and standing.best and standing.leads_beyond_chance(self.monitor, self.data.evidence(self.monitor)):
            try:
                kept = read_checkpoint(folder / "checkpoints" / "best.ckpt")
            except Damaged as error:
                log.warning(f"{error} The model comes from the last checkpoint instead.")
        self.load(kept)
        val, seconds = kept["callbacks"]["BestScore"]["latest"], final["callbacks"]["Checkpoints"]["seconds"]
        return self.results(val, seconds, final["global_step"], kept["global_step"])

    def load(self, checkpoint: Checkpoint) -> None:
        """Give the module a checkpoint's weights, and have it ready to be scored."""
        self.module.on_load_checkpoint(checkpoint)
        self.module.load_state_dict(checkpoint["state_dict"])
        self.ramps.move(1)
        self.prepare()

    def prepare(self) -> None:
        module, device = self.module, torch.device(self.settings.device_type)
        if module.takes_features:
            with muted():
                self.data.use_features(module.net.get_submodule("encoder"), device, (), module.own_losses.is_plain)

    def require_sound(self, model: Model) -> None:
        """Raise if a supervised model is clearly worse than a constant answer, unless it has extra losses."""
        if not (isinstance(model, SupervisedModel) and self.module.own_losses.is_plain):
            return
        data, rows = self.data.dataset, self.data.dataset.sample("train", CHECKED_ITEMS)
        own = cast(SupervisedData, self.data).outputs_of(model.net, model.apply, rows)
        constant = model.net.link(torch.tensor(model.target.prior(), device=model.device).expand(len(rows), -1)).cpu()
        loss = partial(mean_loss, self.module.cpu().item_losses, targets=data.truth(rows), weights=data.weights(rows))  # type: ignore[arg-type]
        if not (ratio := (loss(own) / loss(constant)).item()) <= DIVERGED:
            raise WorseThanConstant(
                f"Training diverged: on its own training items, the model's loss is {ratio:,.1f} times that of a "
                "constant answer. No model is saved. Start a new run with a lower optim.lr, or with optim.clip=1."
            )

    def seconds_per_step(self, seconds: float) -> float:
        from ladle.learners.lightning.bare import seconds_per_step

        return seconds_per_step(self, seconds)

    def on_net_loaded(self) -> None:
        if hasattr(self.module, "generator"):  # The net's own generator is only the moving average of this one.
            self.module.get_submodule("generator").load_state_dict(self.net.get_submodule("generator").state_dict())

    def values(self, batch: Batch) -> Batch:
        return self.module.values(batch)


def _chosen(usual: type[TaskModule], section: object) -> type[TaskModule]:
    """Return the class that `task.module` names, or else the task's usual one."""
    if section is None:
        return usual
    if check("task.module", section, dict[str, str]).keys() != {TARGET}:
        raise LadleError(f"task.module takes only a {TARGET}. Its constructor's arguments are keys of task.")
    kind = resolve(name := cast(Json, section)[TARGET], "task.module")
    if not (isinstance(kind, type) and issubclass(kind, usual)):
        raise LadleError(
            f"task.module has to be a subclass of ladle.{usual.__name__}, and {name} is not. "
            "recipe=lightning trains any LightningModule."
        )
    if kind.build_net is not usual.build_net and not usual.net_base:  # type: ignore[attr-defined]
        raise LadleError(f"This task takes your own net as net.{TARGET}, and not from build_net.")
    return kind


def _check_optimizers(found: object) -> None:
    """Refuse an optimizer or a scheduler that a module has made by itself, since the run would overrule its rate."""
    for one in found if isinstance(found, list | tuple) else [found]:
        if not all("lr_scale" in group for group in getattr(one, "param_groups", [{}])):
            raise LadleError(
                "configure_optimizers has to return what self.optim.create(net, self.groups) makes, since the run sets "
                "the learning rate. Name your own optimizer as optim._target_, and a scheduler as schedule._target_."
            )


def _build_module(kind: type[TaskModule], config: Json, data: TaskData, teacher: Model | None) -> TaskModule:
    if config["optim"].get("lr") == "auto":  # Any rate will do until the range test has found one.
        config = config | {"optim": config["optim"] | {"lr": 1.0}}
    _, *parameters = parameters_of(kind)
    sections = [config.get(one.name) for one in parameters if one.kind is not one.KEYWORD_ONLY]
    own = {key: value for key, value in config["task"].items() if key not in ("name", "module", TARGET)}
    module = build(kind, "task", own, data.spec, *sections)
    teaching = {key: value for key, value in config.get("teacher", {}).items() if key != "path"}
    distillation = build(teacher_loss, "teacher", teaching, teacher, data.spec) if teaching else None
    module.own_losses = ExtraLosses(check("losses", config["losses"], Json), distillation)
    module.attach(data)
    return module
