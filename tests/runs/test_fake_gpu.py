import sys

import pytest

from tests.support import ROOT, spawn

BOTH = [("tasks", device, precision) for device in (0, 1) for precision in ("bf16-mixed", "16-mixed")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "device", "precision"), [*BOTH, ("pipelines", 1, "bf16-mixed"), ("segmenter", 1, "bf16-mixed")]
)
def test_on_a_simulated_gpu(check, device, precision, people):
    words = sys.executable, "-m", "tests.runs.on_fake_gpu", check, people, device, precision
    process = spawn(*words, PYTHONPATH=str(ROOT))
    _, errors = process.communicate()
    assert process.returncode == 0, errors
