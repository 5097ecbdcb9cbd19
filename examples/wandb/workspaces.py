"""Save a wandb workspace that is laid out for one of Ladle's tasks. Needs `pip install wandb-workspaces`.

python examples/wandb/workspaces.py TASK ENTITY [PROJECT]
"""

import argparse

import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

# For each task, and for a classifier of tags: its curves, its test score, and its pictures.
# Pictures of your own items need logger.wandb.items=true.
LAYOUTS = {
    "classifier": (["train/loss", "val/loss", "val/accuracy"], "accuracy", ["val/answers", "test/mistakes"]),
    "tags": (["train/loss", "val/loss", "val/map"], "map", ["val/answers", "test/mistakes"]),
    "regressor": (["train/loss", "val/rmse", "val/r2"], "rmse", ["val/answers", "test/worst"]),
    "metric": (
        ["train/loss", "val/roc_auc", "val/recall_at_1"],
        "accuracy_10fold",
        ["val/hardest_pairs", "test/false_accepts", "test/false_rejects"],
    ),
    "autoencoder": (["train/loss", "val/mse"], "mse", ["val/reconstructions", "test/worst", "test/interpolations"]),
    "anomaly": (["train/memory", "train/radius", "val/score"], "roc_auc", ["test/misses", "test/false_alarms"]),
    "gan": (
        ["train/loss", "train/critic_loss", "val/frechet", "val/precision", "val/recall"],
        "frechet",
        ["val/samples", "test/nearest", "test/interpolations"],
    ),
    "translation": (
        ["train/loss", "train/critic_loss", "train/cycle_loss", "val/kid", "val/structure"],
        "kid",
        ["val/translations", "test/translations"],
    ),
}
HEALTH = ["lr", "speed/items_per_second", "speed/data_wait_share"]


def workspace(task, entity, project):
    curves, score, pictures = LAYOUTS[task]
    sections = {
        "Test": [panels.BarPlot(title=f"{score}, beside the baseline", metrics=[f"test/{score}", f"baseline/{score}"])],
        "Learning": [panels.LinePlot(title=key, x="step", y=[key]) for key in curves],
        "Pictures": [panels.MediaBrowser(media_keys=[key]) for key in pictures],
        "Health": [panels.LinePlot(title=key, x="step", y=[key]) for key in HEALTH],
    }
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=f"Ladle {task}",
        sections=[workspaces.Section(name=name, panels=own, is_open=True) for name, own in sections.items()],
        settings=workspaces.WorkspaceSettings(x_axis="step"),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=LAYOUTS)
    parser.add_argument("entity")
    parser.add_argument("project", nargs="?", default="ladle")
    print(workspace(**vars(parser.parse_args())).save().url)
