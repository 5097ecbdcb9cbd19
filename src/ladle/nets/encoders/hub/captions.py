"""A model such as SigLIP or CLIP can tell how well a caption fits an image."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ladle.nets.encoders.hub import files
from ladle.nets.encoders.hub.images import ImageEncoder

CAPTIONS = ("a photo of {}.", "a photo of a {}.", "this is a photo of {}.")


@torch.no_grad()
def directions_of(encoder: ImageEncoder, names: Sequence[str]) -> tuple[Tensor, Tensor, float]:
    """Return each name's direction, the matrix that takes an image's features there, and the logit of a cosine of 1."""
    from transformers import AutoTokenizer

    assert encoder.folder is not None
    whole, _ = files.build(files.read_config(encoder.folder, encoder.name), encoder.name, encoder.folder)
    with files.reading(f"the text half of {encoder.name}"):
        tokenizer = AutoTokenizer.from_pretrained(encoder.folder, trust_remote_code=False)
        length, each = whole.config.get_text_config().max_position_embeddings, []
        for name in names:
            captions = [caption.format(name.replace("_", " ").lower()) for caption in CAPTIONS]
            ids = tokenizer(captions, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
            features = whole.get_text_features(input_ids=ids["input_ids"])  # type: ignore[operator]
            each.append(F.normalize(features.pooler_output).mean(dim=0))
        projection = getattr(getattr(whole, "visual_projection", None), "weight", torch.eye(encoder.features))
        return F.normalize(torch.stack(each)), projection, whole.get_parameter("logit_scale").exp().item()
