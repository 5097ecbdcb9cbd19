"""The loss by which a student learns from a trained classifier."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.core.extras import BoundFunction
from ladle.data import Classes, Spec
from ladle.data.codecs.image import ImageCodec
from ladle.errors import LadleError, listed
from ladle.inference import Model
from ladle.settings import Positive, Probability

USUAL_WEIGHT = 0.5


def teacher_loss(
    teacher: Model | None, spec: Spec, *, weight: Probability | None, temperature: Positive
) -> BoundFunction | None:
    """Build the distillation loss from the `teacher` section. `weight` is the teacher's share of the loss."""
    if teacher is None and weight:
        raise LadleError("There is no teacher to learn from. Add teacher.path=RUN, the run of a trained classifier.")
    if teacher is None or weight == 0:
        return None
    return BoundFunction(
        "teacher", Distillation(teacher, spec, temperature), ["input", "output"], weight or USUAL_WEIGHT
    )


class Distillation:
    """Compute the loss of Hinton et al. (2015). It is no `nn.Module`, so the teacher is neither trained nor saved."""

    def __init__(self, teacher: Model, spec: Spec, temperature: float) -> None:
        self.teacher, self.temperature = teacher.require_verb("predict"), temperature
        if not (isinstance(spec.target, Classes) and isinstance(teacher.spec.target, Classes)):
            raise LadleError(
                "A teacher and its student both have to give one class to an item, and not tags or numbers."
            )
        if unexpected := [name for name in spec.classes if name not in teacher.classes]:
            raise LadleError(f"The teacher does not know the classes {listed(unexpected)}.")
        self.order = torch.tensor([teacher.classes.index(name) for name in spec.classes])
        own, its = ({**one.decode_settings(), "preprocess": one.preprocess} for one in (spec.codec, teacher.codec))
        if isinstance(spec.codec, ImageCodec):  # Images can be resized for it, and texts can have any length.
            own["shape"], its["shape"] = own["shape"][0], its["shape"][0]
        elif spec.codec.layout == "tokens":
            own |= {key: its[key] for key in ("shape", "characters") if key in its}
        if spec.codec.variant != teacher.codec.variant:
            raise LadleError(
                f"The teacher's net, {teacher.card.net['name']}, and this one read {spec.codec.modality} in different "
                "ways. Give both the same net=hub, or both a net from scratch."
            )
        if differing := [f"{key} {its.get(key)}, not {value}" for key, value in own.items() if its.get(key) != value]:
            raise LadleError(f"The teacher reads its data differently: {listed(differing, 3)}. Set data to match.")

    def __call__(self, inputs: Tensor, logits: Tensor) -> Tensor:
        with torch.no_grad():
            if inputs.ndim == 4 and inputs.shape[2:] != (size := self.teacher.spec.shape[1:]):
                inputs = F.interpolate(inputs, size, mode="bilinear", antialias=True)
            self.order = self.order.to(inputs.device)
            taught = self.teacher.net.to(inputs.device)(inputs)[:, self.order]
        student, teacher = (F.log_softmax(one.float() / self.temperature, dim=1) for one in (logits, taught))
        return self.temperature**2 * F.kl_div(student, teacher, reduction="batchmean", log_target=True)
