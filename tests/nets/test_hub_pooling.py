"""Encoders give what transformers and sentence-transformers give."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image

import ladle
from ladle.nets.encoders.hub import files
from tests.support import cli, exported, refusal, results

TEXTS = ["the food was great", "awful", "a 好吃 外卖 was the food"]


def trained(data, source, *more):
    ladle.train("classifier", data, ["net=hub", f"net.name={source}", "run.dir=run", "optim.penalty=1", *more])
    return ladle.load("run")


@pytest.mark.parametrize("name", ["siglip", "clip", "swin", "dinov3", "mae", "mobilevit", "efficientnet"])
def test_images_get_the_models_own_preprocessing_and_pooling(name, hub_model, colours):
    model, net = trained(colours, hub_model(name)), transformers.AutoModel.from_pretrained(hub_model(name))
    noise = np.random.default_rng(0).integers(100, size=(*model.codec.shape[1:], 3))
    image = Image.fromarray((noise + np.array([150, 70, 0])).astype(np.uint8))
    given = transformers.AutoImageProcessor.from_pretrained(hub_model(name))(image, return_tensors="pt")
    net.config.mask_ratio = 0.0
    with torch.no_grad():
        output = getattr(net, "vision_model", net)(**given)
    expected = (output.last_hidden_state[:, 0] if name == "mae" else output.pooler_output).flatten()
    np.testing.assert_allclose(model.embed(image)[0], expected, atol=1e-4 * expected.abs().max().item())


@pytest.mark.parametrize("pooling", ["max", "weightedmean", "lasttoken", ("cls", "mean_sqrt_len_tokens")])
def test_texts_get_what_sentence_transformers_gives(pooling, hub_model, texts):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    pool = Pooling(16, pooling)
    modules = [Transformer(str(hub_model("bert"))).float(), pool, Dense(pool.pooling_output_dimension, 8)]
    theirs = SentenceTransformer(modules=modules, prompts={"usual": "a "}, default_prompt_name="usual")
    theirs.save("source", create_model_card=False)
    model = trained(texts, "source")
    np.testing.assert_allclose(model.embed(TEXTS) / 8**0.5, theirs.encode(TEXTS, normalize_embeddings=True), atol=1e-4)


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_the_text_half_of_a_model_of_images_and_text(name, hub_model, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(hub_model(name))
    ids = tokenizer(TEXTS, padding="max_length", return_tensors="pt")["input_ids"]
    expected = transformers.AutoModel.from_pretrained(hub_model(name)).text_model(ids).pooler_output.detach()
    np.testing.assert_allclose(trained(texts, hub_model(name)).embed(TEXTS), 4 * F.normalize(expected), atol=1e-4)


@pytest.mark.slow
@pytest.mark.usefixtures("online")
def test_e5_gets_its_prefix(texts):
    from sentence_transformers import SentenceTransformer

    name = "intfloat/e5-small-v2"
    expected = SentenceTransformer(str(files.fetch(name))).encode(TEXTS, prompt="query: ", normalize_embeddings=True)
    np.testing.assert_allclose(trained(texts, name).embed(TEXTS) / 384**0.5, expected, atol=1e-4)


def test_variants_of_the_weights_are_left_where_they_are(hub_model, colours):
    source = Path(shutil.copytree(hub_model("vit"), "source"))
    for variant in ("model.fp32-00001-of-00002.safetensors", "model.fp16.safetensors"):
        (source / variant).write_bytes(b"large")
    trained(colours, source)
    assert [file.name for file in Path("run/borrowed/hub").glob("*.safetensors")] == ["model.safetensors"]


def test_int8_is_close_and_is_the_model_that_is_scored(hub_model, colours, texts):
    photos = sorted(colours.glob("*/*.png"))[::6]
    exact = trained(colours, hub_model("vit")).embed(photos)
    shutil.rmtree("run")
    model = trained(colours, hub_model("vit"), "net.int8=true")
    rounded = model.embed(photos)
    assert 0 < np.abs(rounded - exact).max() < 0.1 * np.abs(exact).max()
    np.testing.assert_array_equal(np.concatenate([model.embed(photo) for photo in photos]), rounded)
    assert cli("eval", "run", colours).json == results("run")["test"]
    assert json.loads(Path("run/model/model.json").read_text())["graph"]
    words = "train", "recipe=classifier", f"data.path={texts}", f"net.name={hub_model('bert')}", "net.int8=true"
    assert "net.int8 is for images" in refusal(*words)


@pytest.mark.slow
def test_an_int8_model_exports_as_it_is(hub_model, colours):
    model, photos = trained(colours, hub_model("vit"), "net.int8=true"), sorted(colours.glob("*/*.png"))[::6]
    found = exported("run")[0](input=model.codec.decode_all(photos)[0])
    np.testing.assert_allclose(found["embedding"], model.embed(photos), atol=1e-5)
