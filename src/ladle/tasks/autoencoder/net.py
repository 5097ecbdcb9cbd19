"""An encoder and a decoder."""

from torch import Tensor, nn

from ladle.data.spec import Spec
from ladle.nets.halves import read_halves
from ladle.settings import Count, Section, check


class AutoencoderNet(nn.Module):
    conditions = ()

    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        rest = dict(section)
        self.code_size: int = check("net.code_size", rest.pop("code_size", 16), Count)
        self.variational: bool = check("net.variational", rest.pop("variational", False), bool)
        halves, rest = read_halves(rest)
        self.encoder, features = halves.down(spec, batch_norm=True)
        self.head = nn.Linear(features, self.code_size * (1 + self.variational))
        self.decoder = halves.up(spec, self.code_size)
        self.section = {**rest, "code_size": self.code_size, "variational": self.variational}
        self.unit: Tensor
        self.register_buffer("unit", spec.scale(), persistent=False)

    def posterior(self, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The codes, and the logs of their variances, which is empty unless the net is variational."""
        both = self.head(self.encoder(batch)).float()
        return both[:, : self.code_size], both[:, self.code_size :].clamp(-30, 20)

    def embed(self, batch: Tensor) -> Tensor:
        return self.posterior(batch)[0]

    def decode(self, codes: Tensor, targets: Tensor | None = None) -> Tensor:
        return self.decoder(codes)

    def forward(self, batch: Tensor) -> Tensor:
        return self.decoder(self.embed(batch))

    def errors(self, batch: Tensor) -> Tensor:
        """The squared error of each value."""
        return ((self(batch) - batch) / self.unit).square()

    def score(self, batch: Tensor) -> Tensor:
        return self.errors(batch).flatten(1).mean(dim=1)


def kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """From the standard normal, in nats for each item."""
    return (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1) / 2
