"""A trained classifier."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ladle.console import log
from ladle.data import SKIPPED, Array, Classes, Item, Tags
from ladle.data.codecs import PlaneCodec
from ladle.errors import LadleError
from ladle.inference import Columns, Graph, Records, Scores, SupervisedModel, records
from ladle.inference.features import cached_features
from ladle.nets.heads import HeadedNet
from ladle.tasks.classifier.audit import FOLDS, LabelIssues, find_label_issues
from ladle.tasks.classifier.heat_maps import heat, overlay
from ladle.tasks.classifier.scores import scores_of
from ladle.tensors import Dataset, prepare, to_tensor


class ClassifierModel(SupervisedModel):
    build_net = HeadedNet

    @property
    def verbs(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*SupervisedModel.verbs, "audit") if isinstance(self.target, Classes) else SupervisedModel.verbs

    @property
    def target(self) -> Classes | Tags:
        assert isinstance(self.spec.target, Classes | Tags)
        return self.spec.target

    def predict(self, inputs: object, probs: bool = False, unfamiliar: bool = False, maps: bool = False) -> Records:
        """Return a record for each input: `input`, `label`, `confidence`, `probs` if asked for, and `error`.

        Labels are integers if the training labels were, and tags are joined by commas. `probs` is in the order of
        `classes`. An input that cannot be read has an `error`, NaN for its numbers, and the label '' or -1.
        `unfamiliar` adds whether each input is far from all of the training data.
        `maps` adds `map`: the image or spectrogram as the net sees it, in RGB, with the evidence for the answer lit up.
        """
        return records((self.mapped if maps else self.predictions)(inputs, probs, unfamiliar))

    def mapped(self, inputs: object, probs: bool, unfamiliar: bool) -> Iterator[Columns]:
        if self.codec.plain.layout != "planes":
            raise LadleError("Heat maps are for images and sounds.")
        items = iter((index := self.collect(inputs)).items)
        for columns in self.predictions(index, True, unfamiliar):
            errors, each = columns.pop("error"), columns["probs"]
            if not probs:
                del columns["probs"]
            known = np.nan_to_num(each)
            answers = self.target.answers(known) if isinstance(self.target, Classes) else known.argmax(axis=1)
            drawn = self.heat_maps(list(islice(items, len(errors))), answers)
            yield columns | {"map": drawn, "error": errors}

    def heat_maps(self, items: Sequence[Item], answers: Array) -> Array:
        """Return a picture of each item with the evidence for its answer, which is a class's or a tag's index."""

        def evidence(stored: Tensor, wanted: Tensor) -> Tensor:
            return heat(self.net, prepare(self.codec, stored), wanted, are_rivals=isinstance(self.target, Classes))

        plain, stored = self.codec.plain, torch.from_numpy(self.codec.decode_all(items)[0])
        assert isinstance(plain, PlaneCodec)
        shown = stored if plain is self.codec else torch.from_numpy(plain.decode_all(items)[0])
        pictures = plain.from_net(to_tensor(plain, shown).numpy())
        return np.stack([*map(overlay, pictures, self.apply(evidence, stored, torch.from_numpy(answers)).numpy())])

    def audit(self, data: object = None) -> Records:
        """Return a record for each labelled item, most doubtful first: `input`, `label`, `suggested`, `score`.

        Without `data`, it is the run's own. A positive score says that another class is likelier than the label.
        """
        return records([self.audit_columns(*self.require_verb("audit").audited(data))])

    def audited(self, source: object) -> tuple[Dataset, LabelIssues]:
        index = self.open(self.own_data() if source is None else source, grouped=source is None)
        data, record = self.dataset(index), self.record()
        if record is not None and not record.differences(data):
            data = record.restore(data)
        if record is not None and (self.net.has_trees or not self.card.settings.get("frozen", True)):
            log.info("A net that has trained on a wrong label may have learnt it. A frozen encoder finds more of them.")
        data = data.without((data.targets < 0) & (data.labels != ""), "of classes that the model does not know")
        if len(rows := np.flatnonzero((data.targets >= 0) & (data.splits != SKIPPED))) < FOLDS:
            raise LadleError(f"An audit takes at least {FOLDS} labelled items. {data.index.how_to_label}")
        features = self.features(data, rows)
        if self.net.joint is not None:
            features = self.net.joint.weighed(features, self.net.head.get_parameter("weight"))
        return data, find_label_issues(data, rows, features)

    def features(self, data: Dataset, rows: Array) -> Tensor:
        """Return the encoder's features of some rows, reusing any that training has left in the cache."""
        if self.net.has_trees:  # What trees have found is not linear in the values, so their logits stand in.
            return self.on_rows("outputs", data, rows)
        pool = np.flatnonzero(np.isin(data.splits, ("train", "val")))
        known = cached_features(data, pool, self.net.encoder, self.device) if len(pool) else None
        if known is None or not known.has(rows):
            known = cached_features(data, rows, self.net.encoder, self.device, known)
        return torch.from_numpy(known.of(rows))

    def audit_columns(self, data: Dataset, found: LabelIssues) -> Columns:
        names = np.array([*map(int, self.classes)] if getattr(self.target, "are_integers", False) else self.classes)
        return {
            "input": np.array([data.index.names[row] for row in found.rows]),
            "label": names[data.targets[found.rows]],
            "suggested": names[found.suggested],
            "score": found.scores,
        }

    def graphs(self) -> dict[str, Graph]:
        def whole(batch: Tensor) -> dict[str, Tensor]:
            embedding = self.net.embed(batch)
            logits, target = self.net.from_features(embedding, batch), self.target
            if not isinstance(target, Classes):
                return {"probs": logits.sigmoid(), "embedding": embedding}
            scaled = logits / logits.new_tensor(target.temperature) + logits.new_tensor(target.offsets or 0)
            return {"probs": scaled.softmax(dim=1), "embedding": embedding}

        return {"whole": Graph(whole)}

    def scores_from(self, outputs: Tensor, truth: Tensor, weights: Tensor) -> Scores:
        return scores_of(self.target, outputs, truth, weights)


MODEL = ClassifierModel
