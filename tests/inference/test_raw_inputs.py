"""From a raw input, the manual's steps alone give an export's answer, and that is the model's."""

import csv
import unicodedata
from datetime import date

import numpy as np
import pytest
import soundfile
import transformers
from PIL import Image
from tokenizers import Tokenizer

import ladle
from tests.support import cli, exported, write_table

pytestmark = pytest.mark.slow
TEXTS = ["the  food was GREAT", "太慢", "the food was a bit awful " * 9]


def train(data, *overrides):
    quick = "trainer.max_steps=20", "callbacks=minimal", "run.dir=run"
    cli("train", "recipe=classifier", f"data.path={data}", *quick, *overrides)
    return exported("run")


def agrees(found, inputs, atol=1e-4):
    expected = ladle.load("run").predict(inputs, probs=True).probs
    np.testing.assert_allclose(found, expected, atol=atol)
    assert np.ptp(expected, axis=0).max() > 3 * atol


def padded(rows, length, value):
    return np.array([[*row[:length], *[value] * (length - len(row))] for row in rows], np.int32)


@pytest.mark.parametrize("ngrams", [False, True])
def test_tokens(texts, hub_model, ngrams):
    graph, _ = train(texts, "net=hub", f"net.name={hub_model('bert')}", f"net.ngrams={ngrams}")
    tokenizer = Tokenizer.from_file("run/model/tokenizer.json")
    ids = [one.ids for one in tokenizer.encode_batch([" ".join(text.split()) for text in TEXTS])]
    agrees(graph(input=padded(ids, max(map(len, ids)), -1))["probs"], TEXTS)


def test_characters(texts):
    graph, about = train(texts, "net=text_conv")
    points = [[*map(ord, " ".join(unicodedata.normalize("NFKC", text).lower().split()))] for text in TEXTS]
    agrees(graph(input=padded(points, *about["input"]["shape"], 0))["probs"], TEXTS)


def test_rows():
    sizes, born = np.arange(120) % 11, [date(1950 + 7 * row % 50, 1 + row % 12, 3) for row in range(120)]
    labels = np.where(sizes > 5, "big", "small")
    graph, about = train(write_table("rows.csv", size=sizes, kind=["b", "a", "c"] * 40, born=born, label=labels))
    new = write_table("new.csv", size=[1, "", 9], kind=["c", "new", ""], born=["1960-02-01", "1999-12-31", ""])

    def value(cell, column, categories):
        if not cell:
            return np.nan
        if column["kind"] == "category":
            return categories.index(cell) if cell in categories else -1
        return (date.fromisoformat(cell) - date(1970, 1, 1)).days if column["kind"] == "date" else float(cell)

    columns = list(zip(about["input"]["table"], about["input"]["categories"], strict=True))
    rows = csv.DictReader(new.read_text().splitlines())
    values = [[value(row[column["name"]], column, known) for column, known in columns] for row in rows]
    agrees(graph(input=np.array(values, np.float32))["probs"], new)


def test_photos_for_a_pretrained_encoder(colours, hub_model):
    graph, about = train(colours, "net=hub", f"net.name={hub_model('vit')}")
    files, (_, height, width) = sorted(colours.glob("*/000.png")), about["input"]["shape"]
    photos = [Image.open(file).resize((width, height), Image.Resampling.BILINEAR) for file in files]
    agrees(graph(input=np.stack(photos))["probs"], files)


def test_spectrograms(sounds):
    graph, about = train(sounds, "net=small_conv")
    how, files = about["input"], sorted(sounds.glob("*/3.wav"))
    (_, bands, frames), hop, levels = how["shape"], how["hop"], how["levels"]
    edges = 700 * np.expm1(np.linspace(0, np.log1p(how["mel"]["top_share_of_rate"] * how["rate"] / 700), bands + 2))
    hertz = np.fft.rfftfreq(4 * hop, 1 / how["rate"])
    filters = np.array([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)])[::-1]

    def spectrogram(file):
        wave = soundfile.read(file)[0][: frames * hop]
        wave = np.pad(wave - wave.mean(), (hop, (frames + 1) * hop - len(wave)))
        windows = np.lib.stride_tricks.sliding_window_view(wave, 2 * hop)[::hop][:frames] * np.hanning(2 * hop + 1)[:-1]
        decibels = 10 * np.log10(filters @ np.abs(np.fft.rfft(windows, 4 * hop) / hop).T ** 2 + 1e-20)
        shares = 1 + (decibels - max(decibels.max(), levels["quietest_peak"])) / levels["decibels_to_0"]
        return (255 * shares.clip(min=0)).round().astype(np.uint8)[..., None]

    agrees(graph(input=np.stack([*map(spectrogram, files)]))["probs"], files, atol=2e-3)


def test_sounds_for_a_pretrained_encoder(sounds, hub_model):
    graph, about = train(sounds, "net=hub", f"net.name={hub_model('whisper')}")
    settings, samples = about["input"]["extractor"], about["input"]["samples"]
    waves = np.sin(np.outer([0.05, 0.2, 0.7], np.arange(3000))) / 2
    for number, wave in enumerate(waves):
        soundfile.write(f"{number}.wav", wave, settings["sampling_rate"], "FLOAT")
    extractor = getattr(transformers, settings["feature_extractor_type"])(**settings)
    waves = np.pad(waves, ((0, 0), (0, samples - waves.shape[1])))
    made = extractor(waves, sampling_rate=settings["sampling_rate"], max_length=samples, truncation=True)
    expected = ladle.load("run").embed(["0.wav", "1.wav", "2.wav"])  # The probabilities of a random net hardly vary.
    np.testing.assert_allclose(
        graph(input=np.array(made["input_features"], np.float32))["embedding"], expected, atol=1e-4
    )
    assert np.ptp(expected, axis=0).max() > 3e-4
