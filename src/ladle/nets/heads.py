"""An encoder with a head, which is linear or a forest."""

import torch
from torch import Tensor, nn

from ladle.data import LabelTarget, Spec
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.nets.encoders.joint import JointEncoder
from ladle.nets.joint_head import JointHead
from ladle.nets.ngrams import TfidfHead
from ladle.nets.trees import Forest
from ladle.settings import Section


class HeadedNet(Net):
    """The head has an output for each of the target's names.

    A section's `blend` lists further nets, each with its `share` of the outputs. This one has the rest.
    """

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        assert isinstance(spec.target, LabelTarget)
        names, blend = spec.target.names, section.get("blend", [])
        self.encoder = Encoder(spec, {key: value for key, value in section.items() if key != "blend"})
        self.section = self.encoder.architecture() | ({"blend": blend} if blend else {})
        self.others = nn.ModuleList(type(self)(spec, one["net"]) for one in blend)
        self.head: nn.Module = nn.Identity()  # For the user's net that gives the outputs by itself.
        if self.section["name"] == "trees":
            self.head = Forest(len(names))
        elif not (self.encoder.is_own and self.encoder.features == len(names)):
            self.head = nn.Linear(self.encoder.features, len(names))
            self.row_names = dict.fromkeys(("head.weight", "head.bias"), names)
            # A head that starts out with the same answer for every item sends no noise into pretrained weights.
            nn.init.zeros_(self.head.weight)
            self.head.bias.data[:] = torch.from_numpy(spec.target.prior())
        body = self.encoder.body
        self.joint = JointHead(body, len(names)) if isinstance(body, JointEncoder) else None
        self.ngrams = TfidfHead(len(names), self.encoder.is_fixed) if self.encoder.with_ngrams else None

    @property
    def has_trees(self) -> bool:
        return any(isinstance(net.head, Forest) for net in (self, *self.others))

    def blend_in(self, other: "HeadedNet", share: float) -> None:
        """Give another net of the same data a share of this one's outputs."""
        self.others.append(other)
        self.section["blend"] = [*self.section.get("blend", []), {"share": share, "net": other.section}]

    def link(self, scores: Tensor) -> Tensor:
        """Turn the head's scores into the net's outputs."""
        return scores

    def from_features(self, features: Tensor, batch: Tensor | None = None) -> Tensor:
        """Return the outputs for the encoder's features. N-grams and a blend also need the items' `batch`."""
        if self.joint is not None:
            return self.link(self.joint(self.head(self.joint.filled(features)), features, batch))
        scores = self.head(features)
        outputs = own = self.link(scores if self.ngrams is None else scores + self.ngrams(batch))
        for other, about in zip(self.others, self.section.get("blend", []), strict=True):
            outputs = outputs + about["share"] * (other(batch) - own)
        return outputs

    def of_batch(self, batch: dict[str, Tensor]) -> Tensor:
        """Return the outputs for a batch, from its cached `features` if it has any, and else from its `input`."""
        return (
            self.from_features(batch["features"], batch.get("input")) if "features" in batch else self(batch["input"])
        )

    def of_members(self, batch: dict[str, Tensor]) -> Tensor:
        """Return a batch's outputs as N x members x outputs. A net that is no ensemble is its only member."""
        if not self.encoder.is_ensemble:
            return self.of_batch(batch)[:, None]
        return self.link(self.head(self.encoder(batch["input"]).members))

    def forward(self, batch: Tensor) -> Tensor:
        return self.from_features(self.embed(batch), batch)

    def embed(self, batch: Tensor) -> Tensor:
        return self.encoder.pooled(batch)
