"""Format 3 brought groups and histories, learners that take no gradient step, and a fit of its own for each member."""

import contextlib
import io
import json
import pickle
from pathlib import Path

from ladle.files import Json, writing
from ladle.migrations import to_format_2
from ladle.migrations.to_format_2 import add_keys


def upgrade(kind: str, content: Json) -> None:
    if kind == "config":
        _upgrade_config(content)
    elif kind == "run":
        content |= {"finds_ties": False, "escapes_formulas": False, "git": None}
        _upgrade_spec(content["spec"])
        for candidate in content["candidates"]:
            candidate["is_spare"] = candidate.pop("head_start") < 0
    elif kind == "model":
        content["data"]["tidy"] = False
        _upgrade_net(content["net"])
        _upgrade_spec(content["spec"])
    elif kind == "checkpoint" and "standing" in content:
        _upgrade_checkpoint(content)


def _upgrade_net(net: Json) -> None:
    """An encoder from the hub was pooled from its last layer's tokens, whatever its makers do."""
    if net.get("source") == "hub":
        net.setdefault("pooling", "tokens")
        net.setdefault("int8", False)


def _upgrade_spec(spec: Json) -> None:
    """A percentage was not divided, categories were told apart by any difference, and dateutil picked the century."""
    for column in spec.get("table", ()):
        column |= {"per_cent": 1, "tidy": False, "last_year": 2075}
        column["style"] = {"day": "dmy", "month": "mdy"}.get(column["style"], column["style"])


def _upgrade_config(config: Json) -> None:
    add_keys(config, {"data": {"time": None, "weight": None, "cache_features": True}})
    add_keys(config, {"data": {"sheet": "1"}})  # Only a workbook's first sheet was read, even if it was hidden.
    add_keys(config, {"data": {"columns": {}, "decimal": None, "dates": None, "tidy": False}})
    add_keys(config, {"run": {"budget": None}})
    for net in (config["net"], *(member.get("net", {}) for member in config.get("members", {}).values())):
        _upgrade_net(net)
    if config["task"]["name"] == "classifier":
        add_keys(config, {"task": {"min_recall": None, "min_precision": None}, "data": {"classes": None}})
    if "wandb" in config["logger"]:
        add_keys(config["logger"], {"wandb": {"items": False}})
    if config["task"]["name"] == "anomaly":
        config["optim"] = {"name": "none"}
        add_keys(config, {"net": {"patches": True}})
    if config["optim"]["name"] == "lbfgs":  # The iterations were those of one step.
        config["optim"]["iterations"] *= config["trainer"]["max_steps"] or config["trainer"]["max_epochs"]


def _upgrade_checkpoint(checkpoint: Json) -> None:
    """The module's best score and plateau factor, and the progress bar's clock, have each moved to a callback."""
    standing, callbacks = dict(checkpoint.pop("standing")), checkpoint["callbacks"]
    callbacks["LearningRate"] = {"factor": standing.pop("plateau_factor")}
    callbacks["BestScore"] = standing
    callbacks["Checkpoints"] = callbacks.pop("Progress", {"seconds": 0.0})
    checkpoint["state_dict"].pop("unused", None)  # An anomaly run had a weight only for the sake of DDP.


def split_plan(run: Path, members: list[str]) -> None:
    """Give each member of a plan its own first weights and checkpoints. They used to share those of the run."""
    import safetensors.torch
    import torch

    shared = run / "borrowed" / "initial.safetensors"
    checkpoints = sorted(run.glob("checkpoints/step-*.ckpt")) + list(run.glob("checkpoints/last.ckpt"))
    for place, name in enumerate(members):
        if shared.exists() and not (initial := shared.with_stem(f"initial-{name}")).exists():
            with writing(initial) as file:
                file.write(safetensors.torch.save(_below(safetensors.torch.load_file(shared), f"net.{place}.")))
        if (folder := run / "members" / name / "checkpoints" / "last.ckpt").exists():
            continue
        for path in reversed(checkpoints):  # The newest that is sound.
            with contextlib.suppress(OSError, EOFError, RuntimeError, pickle.UnpicklingError):
                plan = torch.load(path, map_location="cpu", weights_only=True)
                to_format_2.upgrade("checkpoint", plan)
                for stem, checkpoint in _of_member(plan, members, place).items():
                    torch.save(checkpoint, content := io.BytesIO())
                    with writing(folder.with_stem(stem)) as file:
                        file.write(content.getbuffer())
                break


def _of_member(plan: Json, members: list[str], place: int) -> dict[str, Json]:
    """Return a member's best and last checkpoints in format 2, or none if it has not started."""
    name, scalars = members[place], plan["callbacks"]["Scalars"]
    others = [f"/{other}/" for other in members if other != name]
    rows = [row for row in json.loads(scalars["rows"]) if any(key.startswith(f"train/{name}/") for key in row)]
    if not rows and not _below(scalars["sums"], f"{name}/"):
        return {}
    rows = [{key: value for key, value in row.items() if not any(one in key for one in others)} for row in rows]
    optimizers = [one for one in plan["optimizer_states"] if one["param_groups"][0]["name"].startswith(f"{name}/")]
    for group in (group for one in optimizers for group in one["param_groups"]):
        group["name"] = group["name"].removeprefix(f"{name}/")
    shared = plan.pop("members")
    last = plan | {
        "state_dict": _below(plan["state_dict"], f"net.{place}."),
        "optimizer_states": optimizers,
        "standing": (standing := shared["standings"][name]),
        "callbacks": plan["callbacks"]
        | {"Scalars": {"rows": json.dumps(rows), "sums": _below(scalars["sums"], f"{name}/")}},
    }
    if name not in shared["best_weights"]:
        return {"last": last}
    best = {"state_dict": shared["best_weights"][name], "global_step": standing["best_step"]}
    return {"best": last | best | {"standing": standing | {"latest": standing["best"]}}, "last": last}


def _below(values: Json, prefix: str) -> Json:
    return {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}
