import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import TensorDataset

import ladle
from ladle import user_code
from ladle.errors import Stopped
from tests.support import ROOT, assert_same_run, blobs, cli, picture, refusal, results, table

SHORT = {"trainer.max_steps": 30, "callbacks": "minimal"}


@pytest.fixture
def example():
    yield lambda name: shutil.copytree(ROOT / "examples" / name, ".", dirs_exist_ok=True)
    for name in ("weather", "upright", "mine"):
        sys.modules.pop(name, None)


def test_a_printed_recipe_can_be_edited():
    Path("mine.yaml").write_text(cli("recipes", "classifier/digits").out.replace("max_epochs: 15", "max_steps: 2"))
    cli("train", "recipe=./mine.yaml", "run.dir=run")
    assert results("run")["steps"] == 2


def test_dicts_in_and_out_with_a_loss_and_a_metric_bound_by_key(example, signal_after):
    example("own_code")
    assert "Test rain_error: 0." in cli("train", "recipe=weather.yaml", "run.dir=whole").out
    cli("train", "recipe=weather.yaml", "run.dir=unweighted", "losses.rain.weight=0.0")
    assert results("whole")["test"]["accuracy"] > 0.9
    assert results("whole")["metrics"]["rain_error"] < results("unweighted")["metrics"]["rain_error"] / 2
    last = {key: float(value) for key, value in table("whole/metrics.csv")[-1].items()}
    assert last["train/loss"] == pytest.approx(last["train/task_loss"] + 0.5 * last["train/rain_loss"])

    signal_after(11)
    assert "--trust-code" in cli("train", "recipe=weather.yaml", "run.dir=stopped", code=143).err
    cli("resume", "stopped", "--trust-code")
    assert_same_run("whole", "stopped")
    assert "the step has" in refusal("train", "recipe=weather.yaml", "losses.rain.args=[snow,rain]")


def test_saved_code_runs_only_if_it_is_trusted(example, colours):
    Path("mine.py").write_text(
        "import pathlib, torch\npathlib.Path('ran').touch()\n"
        "def net(shape, width):\n    return torch.nn.Conv2d(shape[0], width, 16)\n"
    )
    own = "net._target_=mine.net", "net.width=5", "trainer.max_steps=20", "run.dir=run"
    cli("train", "recipe=classifier", f"data.path={colours}", *own)
    Path("ran").unlink()
    del sys.modules["mine"]
    again = "train", "recipe=classifier", f"data.path={colours}", "trainer.max_steps=1"
    for command in (
        ("predict", "run/model", colours),
        ("resume", "run", "trainer.max_steps=21"),
        ("report", "run"),
        *((*again, f"{key}=run") for key in ("init.path", "teacher.path", "data.encoder")),
    ):
        assert "(mine.net), which could do anything" in refusal(*command)
    assert not Path("ran").exists()
    assert cli("eval", "run", colours, "--trust-code").json["accuracy"] == 1
    assert ladle.load("run", trust_code=True).embed(colours).shape == (60, 5)


def test_objects_from_python():
    class Count(pl.Callback):
        steps = 0

        def on_train_batch_end(self, *_):
            self.steps += 1

    inputs, labels = map(torch.from_numpy, blobs([60, 60, 60]))
    net, count = nn.Sequential(nn.Linear(6, 8), nn.ReLU()), Count()
    own = {"net": net, "callbacks.count": count, "metrics.top": torchmetrics.Accuracy("multiclass", num_classes=3)}
    run = ladle.train("classifier", TensorDataset(inputs, labels), {**SHORT, **own, "optim.lr": 0.05})
    assert count.steps == 30
    assert run.results["metrics"]["top"] == pytest.approx(run.results["test"]["accuracy"])
    assert run.results["test"]["accuracy"] > 0.85
    like_it = nn.Sequential(nn.Linear(6, 8), nn.ReLU())
    np.testing.assert_array_equal(ladle.load(run.dir, net=like_it).embed(inputs), run.model.embed(inputs))


def test_an_instance_is_never_rebuilt_from_its_class_and_a_repeated_call_resumes(signal_after, monkeypatch):
    def train():
        own = {"net": nn.LeakyReLU(0.5), "run.dir": "run", "run.resume": "auto"}
        return ladle.train("classifier", blobs([30, 30]), {**SHORT, **own})

    signal_after(5)
    with pytest.raises(Stopped):
        train()
    assert train().results["steps"] == 30
    monkeypatch.setattr(user_code, "_registered", {})  # As in another process.
    with pytest.raises(ladle.LadleError, match="was an object in Python"):
        ladle.load("run", trust_code=True)


def test_a_dataset_that_draws_random_numbers_is_read_alike_each_time(capsys):
    class Jittered(TensorDataset):
        def __getitem__(self, place):
            return self.tensors[0][place] + torch.rand(6), self.tensors[1][place]

    data = Jittered(*map(torch.from_numpy, blobs([30, 30])))
    run = ladle.train("classifier", data, SHORT)
    assert "is read only once" in capsys.readouterr().err
    assert run.model.eval(data) == run.results["test"]


def test_members_vary_an_own_net_and_a_loss_s_argument_ramps(example):
    example("own_code")
    huber = "losses.rain._target_=torch.nn.HuberLoss", "ramps.delta={key:losses.rain.delta,start:0.1}"
    cli(
        "train", "recipe=weather.yaml", "members={a:{net:{width:4}},b:{}}", *huber, "trainer.max_steps=2", "run.dir=run"
    )
    assert [ladle.load(f"run/members/{name}", trust_code=True).card.net["width"] for name in "ab"] == [4, 32]
    assert float(table("run/metrics.csv")[-1]["ramp/a/delta"]) == 1


def test_a_function_picks_from_each_item_and_another_prepares_each_batch():
    inputs, labels = blobs([40, 40])
    items = [{"wrapped": (label, {"values": row})} for row, label in zip(inputs, labels, strict=True)]
    own = {"data.select": lambda item: (item["wrapped"][1]["values"], item["wrapped"][0]), "data.preprocess": torch.abs}
    model = ladle.train("classifier", items, {**SHORT, **own}).model
    np.testing.assert_array_equal(model.embed(inputs), model.embed(-inputs))
    with pytest.raises(ladle.LadleError, match=r"Set data\.input .* wrapped\.0, wrapped\.1\.values"):
        ladle.train("classifier", items, SHORT)


class Halves(nn.Module):
    def __init__(self, shape, code_size):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(shape[0], 9), nn.Linear(code_size, shape[0])


@pytest.mark.parametrize("task", ["autoencoder", "gan"])
def test_an_own_encoder_and_decoder(task):
    model = ladle.train(task, blobs([40, 40]), {**SHORT, "net": Halves, "net.code_size": 2}).model
    assert model.decode(np.zeros((3, 2))).shape == (3, 6)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(6, 6), nn.Sequential(nn.Linear(2, 6), nn.Linear(6, 6))
        self.decoder[1].weight = self.encoder.weight


@pytest.mark.parametrize("net", [Tied, Tied()])
def test_tied_weights_stay_tied_through_a_resume_and_in_the_model(net, signal_after):
    def train(folder):
        own = {"net": net, "net.code_size": 2, "run.dir": folder, "run.resume": "auto"}
        return ladle.train("autoencoder", blobs([40, 40]), {**SHORT, **own})

    signal_after(5)
    with pytest.raises(Stopped):
        train("stopped")
    assert_same_run(train("stopped").dir, (whole := train("whole")).dir)
    assert whole.model.net.encoder[0].module.weight is whole.model.net.decoder.layers[0].module[1].weight


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["net._target_=nowhere.Net"], "Cannot import nowhere.Net"),
        (["net._target_=torch.nn.Linear"], "missing a required argument: 'in_features'"),
        (["net._target_=torch.nn.Linear", "net.in_features=3", "net.out_features=2"], "cannot turn a batch of shape"),
        (["losses.extra.weight=2.0"], "losses.extra needs a _target_"),
    ],
)
def test_code_that_does_not_fit(overrides, message):
    assert message in refusal("train", "recipe=classifier/digits", *overrides)


def test_a_fifth_task(example, signal_after):
    example("fifth_task")
    cli("train", "recipe=upright.yaml", "run.dir=whole")
    signal_after(30)
    cli("train", "recipe=upright.yaml", "run.dir=stopped", code=143)
    cli("report", "stopped", "--trust-code")
    cli("resume", "stopped", "--trust-code")
    assert_same_run("whole", "stopped")
    assert cli("eval", "whole", "digits", "--trust-code").json == results("whole")["test"]
    assert results("whole")["test"]["accuracy"] > 0.8
    assert "--trust-code" in refusal("eval", "whole", "digits")


def test_a_net_may_give_one_bare_number_for_each_item():
    inputs, _ = blobs([40, 40])
    net = nn.Sequential(nn.Linear(6, 1), nn.Flatten(0))
    run = ladle.train("regressor", (inputs, inputs[:, 0]), SHORT | {"net": net})
    assert run.model.predict(inputs).prediction.shape == (80,)


def test_targets_stay_sections_where_recursion_is_off():
    inner = {"_target_": "torch.optim.Adam", "lr": 0.1}
    assert user_code.create({"_target_": "builtins.dict", "_recursive_": False, "optim": inner}, "x") == {
        "optim": inner
    }


def test_a_task_may_have_a_base_class_of_its_own(example):
    example("fifth_task")
    file = Path("upright.py")
    base = "class Base(ladle.TaskModule):\n    pass\n\n\nclass "
    file.write_text(file.read_text().replace("(ladle.TaskModule)", "(Base)").replace("class ", base, 1))
    cli("train", "recipe=upright.yaml", "trainer.max_steps=1", "run.dir=run")
    assert results("run")["steps"] == 1


class ThreeInputs(torch.nn.Module):
    def __init__(self, classes, tokens):
        super().__init__()
        self.words, self.head = torch.nn.EmbeddingBag(tokens, 4), torch.nn.Linear(3 + 4 + 1, classes)

    def forward(self, inputs):
        parts = inputs["photo"].mean(dim=(2, 3)), self.words(inputs["note"]), inputs["size"][:, None]
        return self.head(torch.cat(parts, dim=1))


def test_a_photo_a_text_and_a_number_are_each_decoded_by_their_own_codec():
    random = np.random.default_rng(0)
    items = [
        {
            "photo": picture((200, 40, 40) if red else (40, 40, 200), n, (16 + n % 3, 16)),
            "note": f"{'aaaa' if loud else 'zzzz'} {n}",
            "size": big * 4.0 + random.normal(0, 0.1),
            "label": f"{red}{loud}{big}",
        }
        for n, (red, loud, big) in enumerate(random.integers(2, size=(320, 3)))
    ]
    keys = {"data.input": "photo,note,size", "optim.lr": 0.1, "trainer.max_steps": 150}
    run = ladle.train("classifier", items[:300], keys | {"net._target_": ThreeInputs})
    assert run.results["test"]["accuracy"] == run.results["baseline"]["accuracy"] == 1  # One input alone gives 25%.
    assert {name: codec.modality for name, codec in run.model.spec.inputs.items()} == {
        "photo": "image",
        "note": "text",
        "size": "vector",
    }
    assert run.model.predict(items[300:]).label.tolist() == [item["label"] for item in items[300:]]
    with pytest.raises(ladle.LadleError, match="photo, note, size, this net takes one"):
        ladle.train("classifier", items, keys | {"net": "mlp"})
