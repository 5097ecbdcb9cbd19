"""Fill a memory with the features of good items. Nothing is optimized."""

import torch
from torch import Tensor, nn

from ladle.console import log
from ladle.core import Losses, TaskModule
from ladle.core.lightning_internals import count_step
from ladle.core.seeding import reseed
from ladle.data import Batch, Spec
from ladle.errors import LadleError
from ladle.evaluation.alarms import alarm_scores, alarm_threshold
from ladle.inference import Scores, pass_size
from ladle.nets.encoders import usual_net
from ladle.settings import Count, Section, Share, defaults
from ladle.tasks.anomaly.data import AnomalyDataModule
from ladle.tasks.anomaly.memory import Memory
from ladle.tasks.anomaly.net import AnomalyNet

DEFAULTS = defaults("task/anomaly")["task"]


class AnomalyModule(TaskModule):
    """Validation items are all good. Their scores set the threshold, and fall as the memory comes to cover them."""

    monitors = {"score": -1}
    optimizes = False
    net: AnomalyNet
    data: AnomalyDataModule

    def __init__(
        self,
        spec: Spec | Section,
        net: Section | None = None,
        augment: Section | None = None,
        seed: int = 0,
        *,
        false_alarm_rate: Share = DEFAULTS["false_alarm_rate"],
        memory_size: Count = DEFAULTS["memory_size"],
    ) -> None:
        super().__init__(spec, None, None, augment, seed, "auto")
        self.false_alarm_rate, self.memory_size = false_alarm_rate, memory_size
        self.net = AnomalyNet(self.spec, net or usual_net(self.spec))
        self.whole_items = Memory()  # The baseline's.
        self.unused = nn.Parameter(torch.zeros(0))  # DDP refuses a module that has nothing to train.

    def on_attach(self) -> None:
        if not self.own_losses.is_plain:
            raise LadleError("The anomaly task trains no weights, so it takes no losses and no teacher.")
        if self.spec.codec.modality == "image" and not self.net.has_maps:
            log.warning("This net has no feature maps, so whole tiles are compared, and small defects will be missed.")

    def configure_optimizers(self) -> None:  # type: ignore[override]
        return None

    def set_learning_rate(self) -> None:
        self.lr = 0.0

    @torch.no_grad()
    def training_step(self, batch: Batch, batch_idx: int) -> Losses:
        reseed(self.device, self.seed, self.global_step, self.global_rank)
        memory, novel, embeddings = self.net.memory, [], []
        with torch.autocast(self.device.type, enabled=False):  # A threshold has to hold on any device.
            for tiles in self.augmented(batch["input"]).split(pass_size(self.spec.codec, self.device)):
                patches, pooled = self.net.features(tiles)
                novel.append(memory.novel(patches.flatten(0, 2)))
                embeddings.append(pooled)
            memory.add(self._of_all_ranks(torch.cat(novel)), self.memory_size)
            if self.net.has_maps:
                wholes = _per_item(torch.cat(embeddings), batch, "mean")
                self.whole_items.add(self._of_all_ranks(wholes), self.memory_size)
        count_step(self.trainer)
        return {"memory": memory.radius.new_tensor(len(memory.rows)), "radius": memory.radius}

    def _of_all_ranks(self, points: Tensor) -> Tensor:
        """Every rank adds the same, so all keep the same memory."""
        if self.trainer.world_size == 1:
            return points
        gathered = [points] * self.trainer.world_size
        torch.distributed.all_gather_object(gathered, points.cpu())
        return torch.cat(gathered).to(self.device)

    def baseline(self, embeddings: Tensor) -> Tensor:
        """The distance between whole items. Where that is the model itself, it is the distance from their mean."""
        embeddings = embeddings.to(self.net.memory.rows.device)
        if self.net.has_maps:
            return self.whole_items.distances(embeddings)
        return (embeddings - self.net.memory.rows.mean(dim=0)).norm(dim=1)

    def outputs(self, batch: Batch) -> Batch:
        with torch.autocast(self.device.type, enabled=False):
            parts = [self.net(tiles) for tiles in batch["input"].split(pass_size(self.spec.codec, self.device))]
            distances, embeddings = (torch.cat(own) for own in zip(*parts, strict=True))
            scores = _per_item(distances.amax(dim=(1, 2)), batch, "amax")
            return {"output": scores, "baseline": self.baseline(_per_item(embeddings, batch, "mean"))}

    def values(self, batch: Batch) -> Batch:
        return {"output": self.outputs(batch)["output"]}

    def scores(self, outputs: Batch) -> Scores:
        if self.trainer.testing:
            threshold = self.best_tracker.latest.get("threshold", torch.inf)
            return alarm_scores(outputs["output"], outputs["target"].bool().numpy(), threshold)
        return self.thresholds(outputs)

    def thresholds(self, outputs: Batch) -> Scores:
        return {
            "score": outputs["output"].mean().item(),
            "threshold": alarm_threshold(outputs["output"], self.false_alarm_rate),
            "baseline_threshold": alarm_threshold(outputs["baseline"], self.false_alarm_rate),
        }


def _per_item(of_tiles: Tensor, batch: Batch, reduction: str) -> Tensor:
    places = batch["item"].view(-1, *[1] * (of_tiles.ndim - 1)).expand_as(of_tiles)
    of_items = of_tiles.new_zeros(len(batch["index"]), *of_tiles.shape[1:])
    return of_items.scatter_reduce(0, places, of_tiles, reduction, include_self=False)
