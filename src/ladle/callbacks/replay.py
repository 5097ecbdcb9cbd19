"""Resume any LightningModule exactly, on any loader whose batches follow from the random seeds or from its state."""

import hashlib
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import pytorch_lightning as pl
import torch
from lightning_utilities import apply_to_collection
from pytorch_lightning.utilities import move_data_to_device
from torch import Tensor
from torchmetrics import Metric

from ladle.callbacks import steps_done
from ladle.callbacks.lightning_internals import restore_progress, running_sums
from ladle.checkpoints import Checkpoint, copied
from ladle.console import log
from ladle.distributed import world
from ladle.files import Json
from ladle.seeding import reseed_all

if TYPE_CHECKING:
    from pytorch_lightning.loops.fetchers import _DataFetcher as Fetcher

EPOCH, STEP = 0, 1  # They keep the seeds of epochs apart from those of steps.


class Replay(pl.Callback):
    """Seed each epoch and each step from its number, so that a resume can fetch the same batches again.

    A checkpoint is written between the fetch of a batch and its step, and has the batch's digest. If a resume
    fetches another batch there, it is not exact, and says so.
    """

    def __init__(self, seed: int) -> None:
        self.seed, self.inexact_at = seed, list[int]()
        self._saved: Checkpoint | None = None  # It is held from its loading until the first step.
        self._sums: Json = {}
        self._batch: list[object] = []  # It holds a batch from its fetch until its step.
        self._loader_states: deque[list[Json]] = deque()
        self._first_seeds: dict[torch.Generator, int] = {}
        self._optimizer_steps = 0

    def on_load_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        restore_progress(trainer, checkpoint["loops"]["fit_loop"])
        if (ranks := len(checkpoint["ranks"])) != trainer.world_size:
            self._say_inexact(trainer, f"the checkpoint is of {ranks} ranks, which share out the data in another way")
        if checkpoint["in_validation"]:
            self._say_inexact(trainer, "the checkpoint was written in a validation, so its epoch begins again")
        self._saved, checkpoint["loops"] = dict(checkpoint), None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if self._saved:  # A callback may have saved an average in place of the weights that are trained.
            self._saved["state_dict"] = copied(module.state_dict())
            logged = self._own(trainer, self._saved)["logged"]
            trainer.callback_metrics.update(move_data_to_device(logged, module.device))
        loop = trainer.fit_loop.epoch_loop
        loop.on_run_start = partial(self._start_epoch, trainer, loop.on_run_start)  # type: ignore[method-assign]
        loop.advance = partial(self._take_step, trainer, loop.advance)  # type: ignore[method-assign]

    def _start_epoch(self, trainer: pl.Trainer, start: "Callable[[Fetcher], None]", fetcher: "Fetcher") -> None:
        reseed_all(trainer.strategy.root_device, self.seed, EPOCH, trainer.current_epoch)
        for loader in fetcher.combined_loader.flattened:
            generators = [getattr(one, "generator", None) for one in (loader, getattr(loader, "sampler", None))]
            for generator in (one for one in generators if isinstance(one, torch.Generator)):
                first = self._first_seeds.setdefault(generator, generator.initial_seed())
                generator.manual_seed((first + trainer.current_epoch) % 2**64)
        start(fetcher)
        # A loader with no length is read one batch ahead, so the state that counts is one step older.
        self._loader_states = deque(maxlen=1 if fetcher.length is not None else 2)
        if self._saved and self._own(trainer, self._saved)["digest"]:
            self._return_to(self._saved, trainer, fetcher)

    def _return_to(self, saved: Checkpoint, trainer: pl.Trainer, fetcher: "Fetcher") -> None:
        """Bring the loaders to the middle of an epoch: by their own states, or else by reading them again."""
        done = saved["loops"]["fit_loop"]["epoch_loop.batch_progress"]["current"]["processed"]
        step, states = steps_done(trainer), self._own(trainer, saved)["loaders"]
        if done and states:
            self._seed_step(trainer, step - 1)
            fetcher.combined_loader._load_state_dicts(states)
            iter(fetcher).fetched += done
            self._loader_states.append(states)
        else:
            for earlier in range(step - done, step):
                self._seed_step(trainer, earlier)
                next(fetcher, None)
        restore_progress(trainer, saved["loops"]["fit_loop"])

    def _take_step(self, trainer: pl.Trainer, advance: "Callable[[Fetcher], None]", fetcher: "Fetcher") -> None:
        states = fetcher.combined_loader._state_dicts()
        self._loader_states.append(states if len(states) == len(fetcher.combined_loader.flattened) else [])
        self._seed_step(trainer, steps_done(trainer))
        before = trainer.global_step
        advance(fetcher)
        self._optimizer_steps = trainer.global_step - before

    def _seed_step(self, trainer: pl.Trainer, step: int) -> None:
        reseed_all(trainer.strategy.root_device, self.seed, STEP, step, trainer.global_rank)

    def on_train_batch_start(self, trainer: pl.Trainer, module: pl.LightningModule, batch: object, _: int) -> None:
        self._batch = [batch]
        if self._saved and (own := self._own(trainer, self._saved))["digest"]:
            self._restore(self._saved, own, trainer, module)
            has_same_ranks = len(self._saved["ranks"]) == trainer.world_size
            if has_same_ranks and any(world.all_gather(_digest(batch) != own["digest"])):
                self._say_inexact(
                    trainer,
                    "the loader gives another batch than it did before. That happens with persistent workers that "
                    "draw random numbers, with a generator that Ladle cannot seed, and with data that has changed",
                )
        self._saved = None

    def _restore(self, saved: Checkpoint, own: Json, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Undo whatever the hooks that start a training and an epoch have done a second time."""
        module.load_state_dict(saved["state_dict"], strict=False)
        trainer.strategy.load_optimizer_state_dict(saved)
        for config, state in zip(trainer.lr_scheduler_configs, saved["lr_schedulers"], strict=True):
            config.scheduler.load_state_dict(state)
        own = move_data_to_device(own, module.device)
        for name, buffer in module.named_buffers():
            if name in own["buffers"] and buffer.shape == own["buffers"][name].shape:
                buffer.copy_(own["buffers"][name])
        for name, gradient in own["gradients"].items():
            module.get_parameter(name).grad = gradient
        for name, state in own["metrics"].items():
            vars(module.get_submodule(name)).update(state)
        self._sums = own["sums"]

    def on_train_batch_end(self, trainer: pl.Trainer, module: pl.LightningModule, *_: object) -> None:
        self._batch = []
        for key, running in running_sums(trainer).items() if self._sums else ():
            if earlier := self._sums.pop(key, None):  # Lightning has only now made a place for it.
                extreme = torch.maximum if running.meta.is_max_reduction else torch.minimum
                joined = torch.add if running.meta.is_mean_reduction or running.meta.is_sum_reduction else extreme
                for name, value in earlier.items():
                    setattr(running, name, joined(getattr(running, name), value))

    def on_save_checkpoint(self, trainer: pl.Trainer, module: pl.LightningModule, checkpoint: Checkpoint) -> None:
        metrics = {name: one for name, one in module.named_modules() if isinstance(one, Metric)}
        weights = () if self._optimizer_steps else module.named_parameters()  # Their gradients are adding up.
        own = {
            "digest": _digest(*self._batch) if self._batch else None,
            "loaders": self._loader_states[0] if self._loader_states else [],
            "buffers": dict(module.named_buffers()),
            "gradients": {name: weight.grad for name, weight in weights if weight.grad is not None},
            "metrics": {name: one.metric_state | {"_update_count": one.update_count} for name, one in metrics.items()},
            "logged": dict(trainer.callback_metrics),
            "sums": {key: one.metric_state for key, one in running_sums(trainer).items()},
        }
        checkpoint["ranks"] = world.all_gather(move_data_to_device(own, "cpu"))
        checkpoint |= {"step": steps_done(trainer), "in_validation": trainer.validating}

    def _own(self, trainer: pl.Trainer, saved: Checkpoint) -> Json:
        """Return what this rank has put into a checkpoint."""
        return saved["ranks"][trainer.global_rank % len(saved["ranks"])]

    def _say_inexact(self, trainer: pl.Trainer, why: str) -> None:
        self.inexact_at.append(steps_done(trainer))
        log.warning(f"This resume is not exact: {why}.")

    def state_dict(self) -> Json:
        return {"inexact_at": self.inexact_at}

    def load_state_dict(self, state: Json) -> None:
        self.inexact_at = [*state["inexact_at"], *self.inexact_at]


def _digest(batch: object) -> str:
    found = hashlib.sha256()
    apply_to_collection(batch, str, lambda text: found.update(text.encode(errors="replace")))
    apply_to_collection(
        batch, Tensor, lambda one: found.update(one.to_dense().flatten().cpu().contiguous().view(torch.uint8).numpy())
    )
    return found.hexdigest()
