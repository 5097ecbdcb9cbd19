"""Format 2 brought selection, folds, faces, a GAN's judge, and sizes for GPUs."""

from ladle.files import Json

NEW_KEYS: dict[str, Json] = {"classifier": {"data": {"folds": None}}, "gan": {"task": {"variety": 0.0, "judge": None}}}


def upgrade(kind: str, content: Json) -> None:
    if kind == "config":
        add_keys(content, {"data": {"encoding": None, "detector": None}, "trainer": {"sized_for": 0}})
        add_keys(content, NEW_KEYS.get(content["task"]["name"], {}))
    elif kind == "run":
        content |= {"choice": None, "range_test": None, "candidates": []}
    elif kind == "checkpoint":
        for standing in (content.get("standing", {}), *content.get("members", {}).get("standings", {}).values()):
            standing.setdefault("history", [])


def add_keys(config: Json, sections: Json) -> None:
    """Give a config the keys that it lacks, with the values that make it behave as it did."""
    for name, values in sections.items():
        config[name] = values | config[name]
