"""Apply the user's own transform: one of torchvision's, Kornia's or Albumentations', or a function."""

import inspect
import random
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ladle import user_code
from ladle.errors import LadleError, first_line
from ladle.seeding import reseed_all
from ladle.settings import Section

Pair = tuple[Tensor, ...]  # It holds inputs, and then their masks or target images if they have any.


class OwnTransform:
    """Each item gets draws of its own, which all follow from torch's seed for the step."""

    def __init__(self, section: Section) -> None:
        self.transform = transform = user_code.function(section, "augment")
        homes = [kind.__module__ for kind in type(transform).__mro__]
        self._apply: Callable[[Pair], Pair]
        if any(home.startswith("kornia.augmentation") for home in homes):
            self._apply = self._by_kornia
        elif any(home.startswith("albumentations") for home in homes):
            from albumentations import Compose

            self.transform = transform if isinstance(transform, Compose) else Compose([transform])
            self._apply = _for_each_item(self._by_albumentations)
        elif any(home.startswith("torchvision.transforms.v2") for home in homes):
            self._apply = _for_each_item(self._by_torchvision)
        else:
            self._apply = _for_each_item(self._by_function)

    def __call__(self, *batches: Tensor) -> Pair:
        seed = reseed_all(batches[0].device, int(torch.randint(2**31, ())))
        if hasattr(self.transform, "set_random_seed"):
            self.transform.set_random_seed(seed)
        with torch.autocast(batches[0].device.type, enabled=False):
            changed = self._apply(tuple(batch.float() for batch in batches))
        for before, after in zip(batches, changed, strict=True):
            if after.shape != before.shape:
                sizes = " to ".join("x".join(map(str, one.shape[1:])) for one in (before, after))
                raise LadleError(f"augment has to keep an item's shape, and turned {sizes}. data.size sets the size.")
            if before.requires_grad and not after.requires_grad:
                raise LadleError("A generator learns through augment, so it has to be made of torch's operations.")
        return tuple(after.to(before) for before, after in zip(batches, changed, strict=True))

    def try_on(self, batch: Tensor, are_images: bool) -> None:
        """Raise if the transform does not fit such items, or would give images other values than the test has."""
        try:
            (changed,) = self(torch.rand_like(batch) if are_images else batch)
        except (TypeError, ValueError, IndexError, RuntimeError) as error:
            raise LadleError(
                f"augment has to take an item as a tensor, and return one. It failed with: {first_line(error)}"
            ) from error
        if are_images and ((changed < -0.1) | (changed > 1.25)).float().mean() > 0.25:
            raise LadleError(
                "augment has to leave images between 0 and 1. Drop its Normalize: Ladle standardises them."
            )

    def _by_kornia(self, batches: Pair) -> Pair:
        if len(batches) == 1:
            return (self.transform(*batches),)
        from kornia.augmentation import AugmentationSequential

        is_whole = isinstance(self.transform, AugmentationSequential)
        whole = self.transform if is_whole else AugmentationSequential(self.transform)  # type: ignore[arg-type]
        return tuple(whole(*batches, data_keys=["input", "mask"]))

    def _by_albumentations(self, item: Pair) -> Pair:
        arrays = {
            key: one.permute(1, 2, 0).numpy(force=True) for key, one in zip(("image", "mask"), item, strict=False)
        }
        changed = self.transform(**arrays)
        if isinstance(changed["image"], Tensor):
            raise LadleError("Drop ToTensorV2 from augment: Ladle turns Albumentations' arrays into tensors itself.")
        return tuple(torch.from_numpy(np.atleast_3d(changed[key]).copy()).permute(2, 0, 1) for key in arrays)

    def _by_torchvision(self, item: Pair) -> Pair:
        from torchvision.tv_tensors import Mask

        image, *targets = item
        return tuple(one.as_subclass(Tensor) for one in self.transform([image, *map(Mask, targets)]))

    def _by_function(self, item: Pair) -> Pair:
        """A function of one item is called again for its target, with the same draws."""
        if len(item) == 1:
            return (torch.as_tensor(self.transform(*item)),)
        parameters = inspect.signature(getattr(self.transform, "forward", self.transform)).parameters
        if parameters.keys() & {"mask", "target"}:
            return tuple(map(torch.as_tensor, self.transform(*item)))
        seed, changed, next_draws = int(torch.randint(2**31, ())), [], set()
        for one in item:
            reseed_all(one.device, seed)
            changed.append(torch.as_tensor(self.transform(one)))
            next_draws.add((torch.rand(()).item(), np.random.rand(), random.random()))
        is_mask = bool(((item[1] == 0) | (item[1] == 1)).all())
        if len(next_draws) > 1 or (is_mask and not ((changed[1] == 0) | (changed[1] == 1)).all()):
            raise LadleError(
                "This augment would spoil an image's mask or target. Write it as a function of (image, target) "
                "that returns both, or use torchvision's v2 transforms."
            )
        return tuple(changed)


def _for_each_item(change: Callable[[Pair], Pair]) -> Callable[[Pair], Pair]:
    def apply(batches: Pair) -> Pair:
        items = [change(tuple(one.clone() for one in item)) for item in zip(*batches, strict=True)]
        if len({item[0].shape for item in items}) > 1:
            raise LadleError("augment has to keep an item's shape, and gave several. data.size sets the size.")
        return tuple(map(torch.stack, zip(*items, strict=True)))

    return apply
