import csv
import sys
from pathlib import Path

import pytest

import ladle
from tests.support import cli, ended, spawn


def cold(*words):
    """The rows of a prediction in a new process, and whether that has imported torch."""
    check = (
        f"import sys, ladle.cli.main as cli; cli.main({['predict', *map(str, words)]}); print('torch' in sys.modules)"
    )
    *lines, has_torch = ended(spawn(sys.executable, "-c", check)).out.splitlines()
    return numbers(lines), has_torch == "True"


def numbers(lines):
    return [float(cell) if cell[:1].isdigit() else cell for row in csv.reader(lines) for cell in row]


def test_a_few_photos_get_the_same_answers_without_torch(colour_run, colours):
    Path("broken.png").write_bytes(b"no picture")
    ladle.load(colour_run).save("model")
    words = "model", colours / "red/000.png", "broken.png", colours / "blue/001.png", "--probs"
    expected = pytest.approx(numbers(cli("predict", *words, code=1).out.splitlines()), abs=1e-4)
    assert cold(*words) == (expected, False)
    Path("model/quick.onnx").write_bytes(b"damaged")
    assert cold(*words) == (expected, True)
