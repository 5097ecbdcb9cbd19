"""Parameter groups, ramps, and first weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import ladle
from tests.runs.commands import training
from tests.support import assert_same_run, checkpoint, cli, refusal, table, write_classes

FIRST_CONV, FIRST_NORM = "encoder.body.1.weight", "encoder.body.3.running_mean"
STILL = "trainer.max_steps=1", "optim=sgd", "optim.lr=1e-30", "callbacks=minimal"


def weights(run):
    return ladle.load(run).net.state_dict()


def test_a_group_is_frozen_with_its_statistics_until_its_epoch(people):
    held = "optim.groups.body.match=encoder", "optim.groups.body.from_epoch=2", "callbacks.checkpoint.keep=all"
    cli(*training("classifier", people, "run"), *held)
    one, two, three = (checkpoint("run", name)["state_dict"] for name in ("step-000005", "step-000010", "last"))
    assert not two[f"net.{FIRST_NORM}"].any()
    for name in one:
        assert torch.equal(one[name], two[name]) == ("encoder" in name)
    assert not any(torch.equal(two[f"net.{name}"], three[f"net.{name}"]) for name in (FIRST_CONV, FIRST_NORM))


def test_groups_have_their_own_settings_and_resume_exactly(people, signal_after):
    groups = "optim.groups={stem:{match:['*.body.1','*.body.3'],frozen:true},top:{match:head,lr:0.1,weight_decay:0.5}}"
    cli(*training("classifier", people, "whole"), groups)
    settings = {group["name"]: group for group in checkpoint("whole")["optimizer_states"][0]["param_groups"]}
    assert settings["top_head"]["lr"] == pytest.approx(10 * settings["hidden"]["lr"])
    assert (settings["top_head"]["weight_decay"], settings["hidden"]["weight_decay"]) == (0.5, 0.01)
    assert not weights("whole")[FIRST_NORM].any()
    signal_after(7)
    cli(*training("classifier", people, "stopped"), groups, code=143)
    cli("resume", "stopped")
    assert_same_run("whole", "stopped")
    assert "matches no weight" in refusal(*training("classifier", people, "run"), "optim.groups.a.match=tail")


@pytest.mark.parametrize(
    ("task", "key"), [("autoencoder", "task.beta"), ("metric", "loss.margin"), ("gan", "augment.shift")]
)
def test_any_number_can_ramp(task, key, people):
    ramp = f"ramps.mine={{key:{key},start:0.01,end:0.14}}", "callbacks.scalars.every=1step"
    cli(*training(task, people, "ramped"), *ramp)
    cli(*training(task, people, "flat"), f"{key}=0.01", ramp[1])
    ramped, flat = (table(f"{run}/metrics.csv") for run in ("ramped", "flat"))
    assert [float(row["ramp/mine"]) for row in ramped] == pytest.approx(np.arange(1, 15) / 100)
    assert ramped[0]["train/loss"] == flat[0]["train/loss"]
    assert ramped[-1]["train/loss"] != flat[-1]["train/loss"]
    assert "cannot ramp" in refusal(*training(task, people, "run"), "ramps.mine={key:task.monitor,start:0.0}")


def test_from_a_run_rows_go_by_class_and_splits_are_kept(colours, colour_run):
    shutil.copytree(colours, "data", ignore=shutil.ignore_patterns("blue"))
    write_classes(Path("data"), {"yellow": 20}, seed=1)
    start = f"init.path={colour_run}", "data.split_seed=5", "run.dir=run"
    assert "2 of 3 rows match by name" in cli("train", "recipe=classifier", "data.path=data", *STILL, *start).err
    before, after = weights(colour_run), weights("run")
    assert torch.equal(before[FIRST_CONV], after[FIRST_CONV])
    torch.testing.assert_close(
        after["head.weight"], torch.cat([before["head.weight"][1:], 0 * after["head.weight"][:1]])
    )
    earlier, now = ({row["input"]: row["split"] for row in table(f"{run}/splits.csv")} for run in (colour_run, "run"))
    assert all(now[name] == split for name, split in earlier.items() if "blue" not in name)


@pytest.mark.parametrize("name", ["plain.safetensors", "wrapped.pt", "named.npz", "ordered.npz", "model"])
def test_every_kind_of_file(name, colours, colour_run):
    net = ladle.load(colour_run).net
    state = {key: value.contiguous() for key, value in net.state_dict().items()}
    safetensors.torch.save_file(state, "plain.safetensors")
    torch.save({"epoch": 3, "state_dict": {f"module.{key}": value for key, value in state.items()}}, "wrapped.pt")
    np.savez("named.npz", **state)
    np.savez("ordered.npz", *net.parameters())
    shutil.copytree(colour_run / "model", "model")
    cli("train", "recipe=classifier", f"data.path={colours}", *STILL, f"init.path={name}", "run.dir=run")
    torch.testing.assert_close(list(ladle.load("run").net.parameters()), list(net.parameters()))


def test_chosen_blocks_and_the_account_of_the_rest(colours, colour_run):
    command = "train", "recipe=classifier", f"data.path={colours}", *STILL, f"init.path={colour_run}"
    said = cli(*command, "init.blocks=encoder", "run.dir=run").err
    assert "Skipped in the file: head.weight, head.bias" in said
    assert weights("run")["head.weight"].abs().max() < 1e-20
    assert "Mismatched: head.weight ((3, 512), not (3, 1024))" in cli(*command, "data.size=32").err
    assert "No weight of" in refusal(*command, "net.width=5", "init.blocks=encoder")


def test_a_backbone_s_own_file_with_another_head(colours, backbone):
    net, overrides = backbone[0], ["net.name=test_resnet", "net.pretrained=false", "data.size=32"]
    torch.save({name.replace("fc.", "head."): value for name, value in net.state_dict().items()}, "timm.pt")
    cli(
        "train",
        "recipe=classifier/finetune",
        f"data.path={colours}",
        *overrides,
        *STILL,
        "init.path=timm.pt",
        "run.dir=run",
    )
    assert torch.equal(weights("run")["encoder.body.model.conv1.0.weight"], net.conv1[0].weight)


def test_identities_that_an_earlier_run_trained_on_make_no_clean_test(people, unbroken):
    command = *training("metric", people, "run"), f"init.path={unbroken()}"
    assert "data.splits=none" in refusal(*command)
    assert "not a clean test" in cli(*command, "data.splits=none").out
    assert len({(row["label"], row["split"]) for row in table("run/splits.csv")}) == 18


def test_small_data_stretches_the_frozen_epochs_too(colours):
    held = "optim.groups.body={match:encoder,from_epoch:6}", "trainer.min_steps=12", "run.dir=run"
    cli("train", "recipe=classifier", f"data.path={colours}", *held)
    assert not checkpoint("run")["state_dict"][f"net.{FIRST_NORM}"].any()


def test_a_file_that_needs_unpickling_is_refused(colours):
    torch.save(torch.nn.Linear(2, 2), "whole.pt")
    assert "needs full unpickling" in refusal(
        "train", "recipe=classifier", f"data.path={colours}", "init.path=whole.pt"
    )


def test_a_run_resumes_without_its_source(people, unbroken, signal_after):
    shutil.copytree(unbroken("gan"), "source")
    cli(*training("gan", people, "whole"), "init.path=source")
    signal_after(3)
    cli(*training("gan", people, "stopped"), "init.path=source", code=143)
    shutil.rmtree("source")
    shutil.rmtree("stopped/checkpoints")
    cli("resume", "stopped")
    assert_same_run("whole", "stopped")
