import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import ladle
from ladle.data.codecs.sound import recordings
from tests.support import augmentation, cli, refusal, results, tone


@pytest.fixture(scope="module")
def model(sounds, tmp_path_factory):
    return ladle.train(
        "classifier", sounds, ["trainer.max_steps=40", f"run.dir={tmp_path_factory.mktemp('run')}"]
    ).model


def pitch(wave, rate):
    return np.abs(np.fft.rfft(wave)).argmax() * rate / len(wave)


def test_a_classifier_learns_pitches(model):
    assert (model.codec.modality, results(model.run_dir)["test"]["accuracy"]) == ("sound", 1)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 44100, 2, "PCM_24"),
        ("a.wav", 16000, 1, "FLOAT"),
        ("a.FLAC", 48000, 6, None),
        ("a.ogg", 22050, 1, None),
        ("a.mp3", 44100, 2, None),
    ],
)
def test_another_rate_or_encoding_gets_nearly_the_same_embedding(model, name, rate, channels, subtype):
    soundfile.write(name, np.column_stack([tone(350, rate=rate)] * channels), rate, subtype)
    soundfile.write("same.wav", tone(350), 8000)
    soundfile.write("other.wav", tone(460), 8000)
    recoded, same, other = model.embed([name, "same.wav", "other.wav"])
    assert np.linalg.norm(recoded - same) < 0.2 * np.linalg.norm(other - same)


def test_a_long_recording_gives_a_code_for_each_window(model):
    seconds = model.codec.seconds
    parts = [tone(hertz, seconds) for hertz in (200, 800, 350)]
    soundfile.write("long.flac", np.concatenate(parts), 8000)
    cli("embed", model.run_dir, "long.flac", "-o", "codes.npz")
    found = np.load("codes.npz")
    assert found["inputs"].tolist() == ["long.flac"] * 3
    np.testing.assert_allclose(found["start"], np.arange(3) * seconds)
    distances = np.linalg.norm(found["embeddings"][:, None] - model.embed(np.stack(parts)), axis=2)
    assert distances.argmin(axis=1).tolist() == [0, 1, 2]
    assert "only the start of 1 input" in cli("predict", model.run_dir, "long.flac").err


def test_odd_recordings_give_a_number_or_a_named_error(model, monkeypatch):
    waves = {"silent": np.zeros(900), "blip": np.ones(1), "loud": tone(200) * 1e30, "empty": [], "nan": [np.nan] * 9}
    for name, wave in waves.items():
        soundfile.write(f"{name}.wav", wave, 8000, "FLOAT")
    Path("damaged.wav").write_bytes(Path("silent.wav").read_bytes()[:20])
    found = model.predict([f"{name}.wav" for name in (*waves, "damaged")])
    assert np.isfinite(found.confidence[:3]).all()
    assert [error[:13] for error in found.error] == ["", "", "", "it is empty", "it holds NaN ", "it is damaged"]
    monkeypatch.setattr(recordings, "MOST_HOURS", 1e-5)
    assert "longer than the limit" in model.predict("silent.wav").error[0]


def test_a_run_counts_what_it_skips_and_cuts(sounds):
    shutil.copytree(sounds, "data")
    Path("data/200/damaged.wav").write_text("no sound")
    soundfile.write("data/200/long.wav", tone(200, 2), 8000)
    said = cli("train", "recipe=classifier", "data.path=data", "data.length=0.25", "trainer.max_steps=1").err
    assert "Skipping 1 item that cannot be read: 200/damaged.wav" in said
    assert "1 of 50 items are cut to length" in said
    assert "up to 60 seconds" in refusal("train", "recipe=classifier", "data.path=data", "data.length=600")
    assert cli("inspect", "data", "--json").json["sizes"]["seconds"]["max"] == 2


@pytest.mark.slow
def test_a_reconstruction_has_the_pitch_of_its_input(sounds):
    cli("train", "recipe=autoencoder", f"data.path={sounds}", "trainer.max_steps=150", "net.width=8", "run.dir=run")
    cli("reconstruct", "run", sounds / "600" / "0.wav", "-o", "out")
    wave, rate = soundfile.read("out/0.wav")
    assert np.abs(wave).max() > 0.5
    assert pitch(wave, rate) == pytest.approx(600, rel=0.1)


def test_a_gan_and_an_embedding_take_sounds(sounds):
    for task in ("gan", "metric"):
        cli("train", f"recipe={task}", f"data.path={sounds}", "trainer.max_steps=2", f"run.dir={task}")
    cli("sample", "gan", "-n", "2", "-o", "out")
    assert [soundfile.info(file).duration for file in Path("out").iterdir()] == [ladle.load("gan").codec.seconds] * 2
    assert cli("verify", "metric", *[sounds / "200" / "0.wav"] * 2).json["similarity"] == pytest.approx(1)


@pytest.mark.parametrize(("key", "across"), [("time_mask", 2), ("frequency_mask", 3)])
def test_a_mask_silences_whole_frames_or_bands(key, across):
    torch.manual_seed(0)
    masked = augmentation(**{key: 0.25})(torch.ones(50, 1, 40, 40))
    assert torch.equal(masked.amin(dim=across), masked.amax(dim=across))
    assert 0.75 <= masked.mean(dim=(1, 2, 3)).min() < 0.8


def test_far_into_an_mp3_the_samples_are_those_of_the_whole(monkeypatch):
    soundfile.write("long.mp3", tone(300, seconds=70), 8000)
    monkeypatch.setattr(recordings, "BLOCK", 100_000)
    wave, whole = recordings.read_wave(Path("long.mp3"), 8000, 62, 5), soundfile.read("long.mp3")[0]
    np.testing.assert_allclose(wave, whole[62 * 8000 :][: len(wave)], atol=1e-4)
    assert len(wave) >= 5 * 8000
