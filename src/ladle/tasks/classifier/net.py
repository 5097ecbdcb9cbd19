"""An encoder with a linear head."""

from torch import Tensor, nn

from ladle.data import Spec
from ladle.nets import Net
from ladle.nets.encoders import Encoder
from ladle.settings import Section


class ClassifierNet(Net):
    def __init__(self, spec: Spec, section: Section) -> None:
        super().__init__()
        self.encoder = Encoder(spec, section)
        self.section = self.encoder.section
        self.head: nn.Module = nn.Identity()  # For the user's net that gives logits by itself.
        if not (self.encoder.is_own and self.encoder.features == len(spec.classes)):
            self.head = nn.Linear(self.encoder.features, len(spec.classes))
            self.row_names = dict.fromkeys(("head.weight", "head.bias"), spec.classes)
            # A head that starts at zero sends no noise into pretrained weights.
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def forward(self, batch: Tensor) -> Tensor:
        return self.head(self.encoder(batch))

    def embed(self, batch: Tensor) -> Tensor:
        return self.encoder(batch)
