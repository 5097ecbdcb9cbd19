"""Compose the `README.md` of a model folder, for whoever is handed the model."""

from torch import nn

from ladle.data.privacy import LEAST_ITEMS
from ladle.files import Json
from ladle.inference import Model
from ladle.inference.embeddings import encoders_of
from ladle.report import Summary


def model_card(model: Model, trained: nn.Module, summary: Summary, results: Json) -> str:
    """Say what the model does, how well, what it builds on and what it holds. `trained` knows its pretrained parts."""
    verbs = ", ".join(f"`ladle {verb}`" for verb in model.verbs)
    scores = "\n".join([*summary.score_lines(results), *summary.warnings(results)]) or "It has not been scored."
    pretrained = dict[str, str | None](filter(None, (getattr(part, "credit", None) for part in trained.modules())))
    sources = [
        f"Its pretrained weights are from `{name}`, whose licence is {terms or 'not stated'}."
        for name, terms in pretrained.items()
    ]
    if encoders_of(model.codec):
        sources.append("Its inputs go through the model in `encoder/` first.")
    return (
        f"""\
# A Ladle {model.task} model for {model.takes}

Give this folder to {verbs}, or to `ladle.load` in Python.

## Scores

```
{scores}
```

## Encoder

The net is `{model.card.net["name"]}`. {" ".join(sources) or "This run fetched no pretrained weights for it."}

## What it holds of the data

It has the names of any classes and columns, and the weights that were learnt. Any category, word, quantile or feature
vector that it stores comes from at least {LEAST_ITEMS} items. {model.also_holds}
""".rstrip()
        + "\n"
    )
