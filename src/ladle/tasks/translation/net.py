"""A U-Net for each direction, and one critic that is told which domain an image should be of."""

from functools import partial

from torch import Tensor, nn

from ladle.data import Codec, Spec
from ladle.errors import LadleError
from ladle.nets import AdversarialNet
from ladle.nets.critic import PatchCritic
from ladle.nets.unet import UNet
from ladle.settings import Count, Section, arguments, choose, defaults


class Translator(nn.Module):
    """It learns what to add to an image, and starts with nothing."""

    def __init__(self, codec: Codec, width: int) -> None:
        super().__init__()
        # Batches are tiny, and a net sees real and translated images by turns: no batch statistics would suit.
        nets = [UNet(codec, codec.shape[0], partial(nn.GroupNorm, 1), width=width) for _ in range(2)]
        for net in nets:
            for weight in net.head.parameters():
                nn.init.zeros_(weight)
        self.towards = nn.ModuleList(nets)

    def forward(self, batch: Tensor, to: int) -> Tensor:
        return (batch + self.towards[to](batch)).clamp(0, 1)


class TranslationNet(AdversarialNet):
    generator: Translator
    discriminator: PatchCritic

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        if spec.codec.modality != "image" or len(spec.classes) != 2:
            raise LadleError("Translation is between two sets of images.")
        _, values = choose({"unet": UNet}, "net", {"name": "unet", **defaults("task/translation")["net"], **section})
        self.section = {"name": "unet", **(values := arguments(self._build, "net", values))}
        self._build(spec.codec, **values)

    def _build(
        self, codec: Codec, *, width: Count, critic: str | None, critic_width: Count, spectral_norm: bool = False
    ) -> None:
        self.generator = Translator(codec, width)
        self.discriminator = PatchCritic(codec, critic, critic_width, classes=2, spectral=spectral_norm)

    def embed(self, batch: Tensor) -> Tensor:
        return self.discriminator.embed(batch)
