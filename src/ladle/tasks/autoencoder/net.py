"""An encoder and a decoder, or for masks and target images a net that goes straight from image to image."""

import copy

import torch
from torch import Tensor, nn

from ladle import tensors
from ladle.console import log
from ladle.data import Images, Spec
from ladle.errors import LadleError
from ladle.nets import GenerativeNet
from ladle.nets.halves import read_halves
from ladle.nets.own import Own, create_net, example_of, has_halves
from ladle.nets.unet import UNet
from ladle.settings import Count, Section, build, check, choose, defaults
from ladle.user_code import TARGET


def squared_errors(outputs: Tensor, truth: Tensor, unit: Tensor) -> Tensor:
    return ((outputs - truth) / unit).square()


class Reconstructor(GenerativeNet):
    """An autoencoder's net. A subclass sets `code_size`, and writes `run`, `embed` and perhaps `decode`."""

    variational = False
    unit: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self.register_buffer("unit", tensors.scale(spec.output), persistent=False)

    def run(self, batch: Tensor, draw: bool = False) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the output's logits, and any further terms for the loss, each with one value for each item.

        With `draw`, a net that has a random code draws it. Otherwise it takes the likeliest.
        """
        raise NotImplementedError

    def finish(self, logits: Tensor) -> Tensor:
        """Turn logits into items."""
        return logits.sigmoid()

    def forward(self, batch: Tensor) -> Tensor:
        return self.finish(self.run(batch)[0])

    def errors(self, batch: Tensor) -> Tensor:
        """The squared error of each value."""
        return squared_errors(self(batch), batch, self.unit)


class AutoencoderNet(Reconstructor):
    def __init__(self, spec: Spec, section: Section, code_size: int, variational: bool) -> None:
        super().__init__(spec)
        self.code_size, self.variational = code_size, variational
        halves, rest = read_halves(spec, section, code_size, tied=True)
        self.encoder, features = halves.down(spec.codec, batch_norm=True)
        self.head = nn.Linear(features, 2 * code_size if variational else code_size)
        self.decoder = halves.up(spec.output, code_size)
        self.section = {**rest, "code_size": code_size, "variational": variational}
        if TARGET in section:
            self.register_load_state_dict_pre_hook(AutoencoderNet._untie_if_saved_apart)

    def _untie_if_saved_apart(self, saved: dict[str, Tensor], prefix: str, *_: object) -> None:
        """A saved net may have been trained with separate values for tied weights. Loading must not merge them."""
        pairs = [(own, saved.get(prefix + name)) for name, own in self.state_dict().items()]
        fitting = [(own, value.to(own)) for own, value in pairs if value is not None and value.shape == own.shape]
        for own, value in fitting:
            own.copy_(value)
        if not all(torch.equal(own, value) for own, value in fitting):
            log.info("The encoder and the decoder were saved with separate weights, so they stay untied.")
            self.decoder = copy.deepcopy(self.decoder)

    def posterior(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The codes, and the logs of their variances, which is empty unless the net is variational."""
        both = self.head(self.encoder(batch)).float()
        return both[:, : self.code_size], both[:, self.code_size :].clamp(-30, 20)

    def run(self, batch: Tensor, draw: bool = False) -> tuple[Tensor, dict[str, Tensor]]:
        codes, log_variance = self.posterior(batch)
        if not (self.variational and draw):
            return self.decoder.logits(codes), {"code": codes}
        drawn = codes + (log_variance / 2).exp() * torch.randn_like(codes)
        return self.decoder.logits(drawn), {"code": codes, "kl": kl_divergence(codes, log_variance)}

    def finish(self, logits: Tensor) -> Tensor:
        return self.decoder.finish(logits)

    def embed(self, batch: Tensor) -> Tensor:
        return self.posterior(batch)[0]

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.decoder(codes)


class DirectNet(Reconstructor):
    """It has no code from which an item could be decoded."""

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__(spec)
        if spec.output is spec.codec:
            raise LadleError(
                "With nothing narrow to pass through, this net would only copy its input. Give it target images "
                "(recipe=autoencoder/image_to_image), or use a net that has an `encoder` and a `decoder`."
            )
        self.body: Own | UNet
        self.section = dict(section)
        if TARGET in section:
            self.body = Own(create_net(spec, section, outputs=spec.output.shape[0]), spec.codec)
            self.body.probe(example_of(spec.codec), spec.output.shape)
        else:
            kind, values = choose({"unet": UNet}, "net", section)
            self.body = build(kind, "net", values, spec.codec, spec.output.shape[0])

    def run(self, batch: Tensor, draw: bool = False) -> tuple[Tensor, dict[str, Tensor]]:
        return self.body(batch), {}

    def embed(self, batch: Tensor) -> Tensor:
        """A U-Net's smallest map, averaged. Of another net, all there is to have is its output."""
        return self.body.embed(batch) if isinstance(self.body, UNet) else self(batch).flatten(1)


def build_net(spec: Spec, section: Section) -> Reconstructor:
    rest = {**defaults("task/autoencoder")["net"], **section}
    code_size = check("net.code_size", rest.pop("code_size"), Count)
    variational = check("net.variational", rest.pop("variational"), bool)
    has_targets = isinstance(spec.target, Images)
    if variational and has_targets:
        raise LadleError("net.variational is not for masks or target images.")
    if TARGET in rest:
        is_direct = has_targets or not has_halves(create_net(spec, rest, code_size=code_size, outputs=spec.shape[0]))
    else:
        is_direct = rest.get("name") == "unet"
    return DirectNet(spec, rest) if is_direct else AutoencoderNet(spec, rest, code_size, variational)


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From the standard normal, in nats for each item."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
