"""The time and the peak memory of whole commands on unusually large inputs, which it makes up.

python benchmarks/large_inputs.py
"""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from bench import LADLE, timed, train
from PIL import Image

RATE = 16_000
random = np.random.default_rng(0)


def show(title, found):
    print(f"{title}: {found['seconds']:.1f} s, {found['megabytes']:,.0f} MB", flush=True)


def identities(count, each):
    who = np.arange(count) // each
    return random.normal(size=(count // each, 16))[who] + random.normal(0, 0.5, (count, 16)), who


def metric_test():
    for count in (5000, 50_000):
        (inputs, who), (tested, others) = identities(2000, 20), identities(count, 10)
        np.savez("vectors.npz", x_train=inputs, y_train=who, x_test=tested, y_test=1000 + others)
        show(
            f"A metric run that tests {count:,}", train("recipe=metric", "data.path=vectors.npz", "trainer.max_steps=5")
        )


def long_mp3():
    Path("sounds").mkdir()
    for number in range(12):
        soundfile.write(f"sounds/{number}.wav", random.normal(0, 0.1, 5 * RATE), RATE)
    train("recipe=autoencoder", "data.path=sounds", "trainer.max_steps=1", run="sound_run")
    for minutes in (1, 20, 60):
        soundfile.write("long.mp3", random.normal(0, 0.1, 60 * minutes * RATE).astype(np.float32), RATE)
        show(f"Embedding an MP3 of {minutes} minutes", timed(*LADLE, "embed", "sound_run", "long.mp3", "-o", "a.npz"))


def huge_png():
    train("recipe=classifier/digits", "trainer.max_steps=1", run="image_run")
    Image.new("RGB", (15_000, 15_000), "teal").save("huge.png", compress_level=1)
    show("Predicting a PNG of 225 megapixels", timed(*LADLE, "predict", "image_run", "huge.png"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        metric_test()
        long_mp3()
        huge_png()
