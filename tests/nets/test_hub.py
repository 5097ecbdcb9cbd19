import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import torch.nn.functional as F
import transformers
from PIL import Image
from safetensors.torch import load_file

import ladle
from ladle.data import Text
from ladle.errors import LadleError
from tests.hub_models import WORDS
from tests.support import assert_same_run, checkpoint, cli, exported, refusal, results, reviews, tone, write_table

KINDS = {
    "vit": "colours",
    "resnet": "colours",
    "bert": "texts",
    "t5": "texts",
    "whisper": "sounds",
    "wav2vec2": "sounds",
}
QUICK = "trainer.max_steps=2", "callbacks=minimal"


@pytest.fixture
def command(hub_model, request):
    def words(name, *more, recipe="classifier", data=None):
        data = data or request.getfixturevalue(KINDS[name])
        return "train", f"recipe={recipe}", f"data.path={data}", "net=hub", f"net.name={hub_model(name)}", *more

    return words


@pytest.mark.parametrize("name", KINDS)
def test_a_model_folder_stands_alone(name, command, hub_model, request):
    data, source = request.getfixturevalue(KINDS[name]), shutil.copytree(hub_model(name), "my model")
    cli(*command(name, *QUICK, f"net.name={source}", "run.dir=run"))
    shutil.rmtree(source)
    assert cli("eval", "run", data).json == results("run")["test"]
    expected = cli("predict", "run", data, "--probs").out
    shutil.move("run/model", "shipped")
    shutil.rmtree("run")
    assert cli("predict", "shipped", data, "--probs").out == expected


def test_images_get_the_models_own_preprocessing(command, hub_model):
    cli(*command("vit", *QUICK, "run.dir=run"))
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(24, 24, 3), dtype=np.uint8))
    given = transformers.AutoImageProcessor.from_pretrained(hub_model("vit"))(image, return_tensors="pt")
    tokens = transformers.AutoModel.from_pretrained(hub_model("vit"))(**given).last_hidden_state[0].detach()
    model = ladle.load("run")
    np.testing.assert_allclose(model.embed(image)[0], tokens[0], atol=1e-5)
    assert model.net.encoder(torch.rand(2, 3, 24, 24)).maps.shape == (2, 16, 3, 3)


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_each_text_gets_what_it_would_get_alone_and_cutting_is_reported(pooling, command, hub_model, capsys):
    source = Path(shutil.copytree(hub_model("bert"), "source"))
    (source / "1_Pooling").mkdir()
    (source / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": pooling == "cls"}))
    cli(*command("bert", *QUICK, "net.name=source", "data.length=20", "run.dir=run"))
    texts = [" ".join(np.random.default_rng(count).choice(WORDS[4:], count)) for count in (3, 30, 1, 10, 11, 4)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    net = transformers.AutoModel.from_pretrained(source, dtype=torch.float32).requires_grad_(False)
    states = [net(**tokenizer(text, truncation=True, return_tensors="pt")).last_hidden_state[0] for text in texts]
    expected = torch.stack([one.mean(dim=0) if pooling == "mean" else one[0] for one in states])
    np.testing.assert_allclose(ladle.load("run").embed(texts), 4 * F.normalize(expected), atol=1e-4)
    assert "only the start of 2 inputs" in capsys.readouterr().err


def test_whisper_hears_what_its_own_extractor_makes(command, hub_model):
    cli(*command("whisper", *QUICK, "run.dir=run"))
    soundfile.write("a.wav", wave := tone(300, 0.2, 16_000), 16_000, "FLOAT")
    theirs = transformers.AutoFeatureExtractor.from_pretrained(hub_model("whisper"))(wave, sampling_rate=16_000)
    ours = ladle.load("run").codec.decode(Path("a.wav"))
    assert ours.shape == (80, 26)
    np.testing.assert_allclose(ours, theirs["input_features"][0][:, :26], atol=1e-4)
    assert "hears at most 30 seconds" in refusal(*command("whisper", "data.length=40"))


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("name", ["vit", "bert", "wav2vec2"])
def test_a_resume_is_exact_and_needs_no_source(name, frozen, command, hub_model, signal_after):
    shutil.copytree(hub_model(name), "source")
    words = command(name, "net.name=source", f"net.frozen={frozen}", "trainer.max_steps=4", "callbacks=minimal")
    cli(*words, "run.dir=whole")
    signal_after(2)
    cli(*words, "run.dir=broken", code=143)
    shutil.rmtree("source")
    cli("resume", "broken")
    assert_same_run("whole", "broken")

    assert any(".encoder." in key for key in checkpoint("whole")["state_dict"]) != frozen
    saved, first = (
        load_file(file) for file in ("whole/model/weights.safetensors", hub_model(name) / "model.safetensors")
    )
    kept = {tuple(value.float().flatten().tolist()) for value in first.values()}
    matrices = [value for key, value in saved.items() if ".body.model." in key and value.ndim == 2]
    assert all(tuple(value.flatten().tolist()) in kept for value in matrices) == frozen


@pytest.mark.parametrize("name", ["bert", *(pytest.param(name, marks=pytest.mark.slow) for name in ("vit", "whisper"))])
@pytest.mark.slow
def test_onnx_agrees(name, command, request):
    cli(*command(name, "trainer.max_steps=20", "callbacks=minimal", "run.dir=run"))
    model, (run, about) = ladle.load("run"), exported("run")
    items = model.collect(request.getfixturevalue(KINDS[name])).items[:4]
    stored = model.codec.decode_all(items)[0]
    expected = model.predict(items, probs=True).probs
    np.testing.assert_allclose(run(input=stored)["probs"], expected, atol=1e-4)
    if name == "bert":
        assert "tokenizer.json" in about["input"]["layout"]
        np.testing.assert_allclose(run(input=stored[:, :8])["probs"], expected, atol=1e-4)


@pytest.mark.slow
def test_the_regressor_and_the_metric_task_take_text(command):
    texts = reviews(240)[0]
    stars = [1.0 + ("great" in text) + 2 * ("好吃" in text) for text in texts]
    write_table("stars.csv", text=texts, label=stars)
    cli(*command("bert", "run.dir=stars", "callbacks=minimal", recipe="regressor", data="stars.csv"))
    assert results("stars")["test"]["r2"] > 0.8

    topics = [f"{a} {b}" for a in WORDS[4:8] for b in WORDS[8:11]]
    rows = [(f"{topic} {topic} {word}", topic) for topic in topics for word in WORDS[4:]]
    write_table("topics.csv", **dict(zip(("text", "label"), zip(*rows, strict=True), strict=True)))
    cli(*command("bert", "run.dir=topics", *QUICK, recipe="metric", data="topics.csv"))
    assert results("topics")["baseline"]["name"] == "tfidf"
    assert ladle.load("topics").search("topics.csv", Text(rows[17][0]), k=1).label[0] == rows[17][1]


def test_the_baseline_and_the_splits_do_not_depend_on_the_tokenizer(command, texts):
    cli(*command("bert", *QUICK, "run.dir=hub"))
    cli("train", "recipe=classifier", f"data.path={texts}", "net=text_conv", *QUICK, "run.dir=plain")
    assert Path("hub/splits.csv").read_text() == Path("plain/splits.csv").read_text()
    assert results("hub")["baseline"] == results("plain")["baseline"]


def test_a_repositorys_code_never_runs(command, hub_model):
    source = Path(shutil.copytree(hub_model("bert"), "source"))
    (source / "theirs.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    config = json.loads((source / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "theirs.Model", "AutoConfig": "theirs.Config"}
    (source / "config.json").write_text(json.dumps(config))
    cli(*command("bert", *QUICK, "net.name=source", "run.dir=run"))
    (source / "config.json").write_text(json.dumps(config | {"model_type": "theirs"}))
    assert "never runs a repository's code" in refusal(*command("bert", "net.name=source"))

    card = json.loads((file := Path("run/model/model.json")).read_text())
    file.write_text(json.dumps(card | {"net": card["net"] | {"config": None}}))
    with pytest.raises(LadleError, match="names weights from elsewhere"):
        ladle.load("run")
    assert not Path("ran").exists()


def test_mistakes_are_named(command, hub_model, colours, texts, sounds):
    assert "an image processor from" in refusal(*command("bert", data=colours))
    assert "tokenizer" in refusal(*command("vit", data=texts))
    assert "a feature extractor for sounds" in refusal(*command("vit", data=sounds))
    assert "Cannot fetch nobody/nothing" in refusal(*command("vit", "net.name=nobody/nothing"))
    assert "neither a folder nor a repository" in refusal(*command("vit", "net.name=no/such/folder"))
    assert "needs a config.json" in refusal(*command("vit", f"net.name={colours}"))
    assert "takes no augmentation" in refusal(*command("bert", "augment=typos"))
    shutil.copytree(hub_model("vit"), "mixed")
    shutil.copy(hub_model("resnet") / "model.safetensors", "mixed")
    assert "tensors that its config calls for" in refusal(*command("vit", "net.name=mixed"))

    cli(*command("bert", *QUICK, "run.dir=run"))
    Path("run/model/tokenizer.json").write_text("{}")
    assert "tokenizer.json is missing or damaged" in refusal("predict", "run", "a text")
