"""Fill a memory with the features of good items, in one pass. Nothing is optimized."""

import time
from pathlib import Path

import torch
from torch import Tensor, nn

from ladle import tensors
from ladle.augment import Augment
from ladle.checkpoints import AUTO, AUTO_INTERVAL, latest, read_checkpoint, write_checkpoint
from ladle.console import log, nearby, progress
from ladle.data import Spec
from ladle.distributed import signals, world
from ladle.errors import LadleError, Stopped
from ladle.evaluation.alarms import alarm_threshold
from ladle.files import FORMAT, Json
from ladle.inference import Chunker, Model, Scores, pass_size
from ladle.inference.devices import with_index
from ladle.interval import Interval
from ladle.learners import Learner
from ladle.loggers import Loggers
from ladle.nets.encoders import frozen_weights
from ladle.process import keep_freed_memory
from ladle.seeding import reseed
from ladle.settings import Count, Section, Share, build
from ladle.tasks.anomaly.data import AnomalyData
from ladle.tasks.anomaly.memory import Memory
from ladle.tasks.anomaly.net import AnomalyNet
from ladle.tensors import Batch
from ladle.tensors.batches import TrainingBatches, concatenated

MONITORS = {"score": -1}  # It is the mean score of the validation items, which are all good.


class Memories(nn.Module):
    """The net with its memory of patches, and the baseline's memory of whole items."""

    def __init__(
        self, spec: Spec, net: Section, augment: Section | None, *, false_alarm_rate: Share, memory_size: Count
    ) -> None:
        super().__init__()
        self.codec, self.false_alarm_rate, self.memory_size = spec.codec, false_alarm_rate, memory_size
        self.net, self.whole_items, self.augment = AnomalyNet(spec, net), Memory(), Augment.read(augment)
        self.augment.check(spec.codec)
        if self.augment.mixup or self.augment.cutmix:
            raise LadleError("augment.mixup and augment.cutmix are for classifiers. Set both to 0.")
        if spec.codec.modality == "image" and self.net.patches and not self.net.has_maps:
            log.warning("This net has no feature maps, so whole tiles are compared, and small defects will be missed.")

    @torch.no_grad()
    def remember(self, batch: Batch) -> None:
        """Add what is new in a batch. Every rank adds what all have found, so all keep the same memory."""
        inputs, novel, embeddings = batch["input"], [], []
        inputs = self.augment(inputs, tensors.spread(self.codec).to(inputs.device))
        for tiles in inputs.split(pass_size(self.codec, inputs.device)):
            patches, pooled = self.net.features(tiles)
            novel.append(self.net.memory.novel(patches.flatten(0, 2)))
            embeddings.append(pooled)
        self.net.memory.add(_of_all_ranks(torch.cat(novel)), self.memory_size)
        if self.net.has_maps:
            self.whole_items.add(_of_all_ranks(_per_item(torch.cat(embeddings), batch, "mean")), self.memory_size)

    @torch.no_grad()
    def forward(self, batch: Batch) -> Batch:
        """Return each item's score as `output`, and the baseline's."""
        parts = [self.net(tiles) for tiles in batch["input"].split(pass_size(self.codec, batch["input"].device))]
        distances, embeddings = (torch.cat(own) for own in zip(*parts, strict=True))
        scores = _per_item(distances.amax(dim=(1, 2)), batch, "amax")
        return {"output": scores, "baseline": self.baseline(_per_item(embeddings, batch, "mean"))}

    def baseline(self, embeddings: Tensor) -> Tensor:
        """Return the distance between whole items. Where that is the model itself, it is that from their mean."""
        embeddings = embeddings.to(self.net.memory.rows.device)
        if self.net.has_maps:
            return self.whole_items.distances(embeddings)
        return (embeddings - self.net.memory.rows.mean(dim=0)).norm(dim=1)

    def thresholds(self, outputs: Batch) -> Scores:
        """Return the mean score of good items, and the thresholds that they give."""
        own, theirs = (alarm_threshold(outputs[key].cpu(), self.false_alarm_rate) for key in ("output", "baseline"))
        return {"score": outputs["output"].mean().item(), "threshold": own, "baseline_threshold": theirs}


def _of_all_ranks(points: Tensor) -> Tensor:
    return points if world.size() == 1 else torch.cat(world.all_gather(points.cpu())).to(points.device)


def _per_item(of_tiles: Tensor, batch: Batch, reduction: str) -> Tensor:
    places = batch["item"].view(-1, *[1] * (of_tiles.ndim - 1)).expand_as(of_tiles)
    of_items = of_tiles.new_zeros(len(batch["index"]), *of_tiles.shape[1:])
    return of_items.scatter_reduce(0, places, of_tiles, reduction, include_self=False)


class MemoryLearner(Learner[AnomalyData]):
    """The memory so far is saved as `last.ckpt`, in which a batch counts as a step."""

    uses_ranks = True
    state: Memories
    net: AnomalyNet
    val: Scores

    def __init__(self, config: Json, data: AnomalyData) -> None:
        super().__init__(config, data, MONITORS)
        if config["optim"] != {"name": "none"} or config["losses"] or config["ramps"]:
            raise LadleError("The anomaly task trains no weights, so it takes no optim, no losses and no ramps.")
        every = config["callbacks"]["checkpoint"]["every"]
        self.every = AUTO_INTERVAL if every == AUTO else Interval.parse("callbacks.checkpoint.every", every, clock=True)
        reseed(torch.device("cpu"), config["seed"])
        own = {key: value for key, value in config["task"].items() if key not in ("name", "monitor")}
        self.state = build(Memories, "task", own, data.spec, config["net"], config["augment"])
        self.net, self.spec = self.state.net, data.spec

    @property
    def total(self) -> int:
        """The number of batches: one pass over the items, unless `trainer.max_steps` cuts it short."""
        settings, whole = self.settings, self.data.main_stream.steps_per_epoch
        return min(whole, settings.max_steps or whole, settings.fast_dev_run or whole)

    def check_resume(self, folder: Path, has_model: bool, is_finished: bool) -> None:
        log.info(f"Resuming at step {latest(folder)[1]:,} of {self.total:,}.")

    def check(self) -> None:
        if (size := self.data.main_stream.batch_size) < (ranks := self.settings.ranks):
            raise LadleError(f"A batch of {size} items cannot be shared out in {ranks} parts. Raise data.batch_size.")

    def announce(self, folder: Path) -> None:
        log.info(f"Filling a memory with the features of {self.config['net']['name']}, in {nearby(folder)}")

    def train(self, folder: Path, loggers: Loggers) -> None:
        keep_freed_memory()
        (done, seconds), stream, stop = self._load(folder), self.data.main_stream, signals.Deferred()
        if done >= self.total:
            return
        batches = TrainingBatches(self.data.gather, stream, lambda: done, world.rank(), world.size(), most=self.total)
        start = saved_at = time.monotonic()
        with signals.handled(stop), progress("Remembering", (len(batches) - done) * stream.batch_size) as meter:
            for step, batch in enumerate(batches, done + 1):
                reseed(self.data.device, self.config["seed"], step - 1, world.rank())
                self.state.remember(batch)
                meter.advance(stream.batch_size)
                is_due = step == len(batches) or self.every.due(step, len(batches), time.monotonic() - saved_at)
                number, is_due_anywhere = world.all_reduce_max(stop.pending, is_due)
                if number or is_due_anywhere:
                    if world.is_rank_zero():
                        self._save(folder, step, seconds + time.monotonic() - start)
                    saved_at = time.monotonic()
                if number:
                    raise Stopped(number)
        if number := world.all_reduce_max(stop.pending)[0]:  # One may have come during the last saving.
            raise Stopped(number)

    def restore(self, folder: Path, last: bool = False) -> Json:
        _, seconds = self._load(folder)
        if not self.net.has_maps:  # Its rows are whole items, which a model must not hold.
            self.net.memory.pool()
        self.val = {}
        if self.data.has_validation:
            outputs = concatenated([self.state(batch) for batch in self.data.whole("val", self.data.device)])
            self.val = self.state.thresholds(outputs) | self.own_metrics("val")
        return self.results(self.val, seconds)

    def refit(self, model: Model) -> Json:
        """Once the threshold is set, the validation items' patches join the memory."""
        if self.net.has_maps and self.data.has_validation:
            reseed(self.data.device, self.config["seed"])
            for batch in self.data.whole("val", self.data.device):
                self.state.remember(batch)
            model.net.load_state_dict(self.net.state_dict())
        return {}

    def seconds_per_item(self) -> float:
        """An item may be many tiles. Comparing them with a full memory takes about half as long as the encoder."""
        self.data.device = with_index(self.settings.device_type)
        rows, start = self.data.dataset.sample("train", self.data.main_stream.batch_size), time.monotonic()
        Chunker(self.data.device, pass_size(self.spec.codec, self.data.device))(
            self.net.to(self.data.device).embed, self.data.gather(rows, torch.device("cpu"))["input"]
        )
        return 1.5 * (time.monotonic() - start) / len(rows)

    def seconds_per_step(self, seconds: float) -> float:
        return self.seconds_per_item() * self.data.main_stream.batch_size

    def values(self, batch: Batch) -> Batch:
        return {"output": self.state(batch)["output"]}

    def _save(self, folder: Path, step: int, seconds: float) -> None:
        frozen = frozen_weights(self.state)
        weights = {key: value for key, value in self.state.state_dict().items() if key not in frozen}
        about: Json = {"format": FORMAT, "global_step": step, "world_size": world.size()}
        about["callbacks"] = {"Checkpoints": {"seconds": seconds}}
        write_checkpoint(about | {"state_dict": weights}, folder / "checkpoints" / "last.ckpt")

    def _load(self, folder: Path) -> tuple[int, float]:
        """Go to the device, take up any saved memory, and return how many batches and seconds it has taken."""
        self.data.device = with_index(self.settings.device_type)
        self.state.to(self.data.device)
        if (path := latest(folder)[0]) is None:
            return 0, 0.0
        saved = read_checkpoint(path)
        self.state.load_state_dict(frozen_weights(self.state) | saved["state_dict"])
        return saved["global_step"], saved["callbacks"]["Checkpoints"]["seconds"]
