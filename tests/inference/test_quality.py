from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import torch
from torch_fidelity import feature_extractor_inceptionv3 as inception

import ladle
from ladle.evaluation.feature_spaces import RandomConvSpace
from ladle.evaluation.judge import SampleScorer, sample_warnings
from ladle.evaluation.quality import frechet, quality
from tests.support import write_classes


def test_the_frechet_distance_agrees_with_the_textbook_formula():
    torch.manual_seed(0)
    a, b = torch.randn(300, 8) @ torch.randn(8, 8), torch.randn(200, 8) + 1
    first, second = np.cov(a.T), np.cov(b.T)
    expected = (a.mean(0) - b.mean(0)).square().sum() + np.trace(
        first + second - 2 * scipy.linalg.sqrtm(first @ second)
    )
    assert frechet(a, b) == pytest.approx(float(expected.real), rel=1e-5)
    assert frechet(a[:3], a[:3]) == pytest.approx(0, abs=1e-9)


def test_precision_and_recall_tell_a_dropped_mode_from_an_invented_one():
    torch.manual_seed(0)
    one, two = torch.randn(400, 2), torch.randn(400, 2) + 20 * (torch.arange(400) % 2)[:, None]
    dropped, invented = quality(one, two), quality(two, one)
    assert [dropped["precision"], dropped["recall"]] == pytest.approx([1, 0.5], abs=0.07)
    assert [invented["precision"], invented["recall"]] == pytest.approx([0.5, 1], abs=0.07)


def test_the_feature_space_is_the_one_that_its_name_stands_for():
    ramp = (torch.arange(3 * 20 * 40) % 17 / 16).view(1, 3, 20, 40)
    features = RandomConvSpace(3)(ramp)[0]
    assert (RandomConvSpace.name, len(features)) == ("random-conv-v1", 256)
    assert features[::64].tolist() == pytest.approx([1.9528, 1.2197, 0.9236, 1.3481], abs=1e-3)


def test_copies_and_collapse_are_noticed():
    data = ladle.GanDataModule("digits").dataset
    judge = SampleScorer(ladle.train("gan", "digits", ["trainer.max_steps=1"]).model, data, "test")
    one = data.inputs(data.rows("val")[:1])

    def worries(source):
        return " ".join(sample_warnings(judge.scores(source), judge.reference()))

    assert worries(judge.real("val")) == ""
    assert "copies" in worries(judge.real("train"))
    assert "collapsed" in worries(lambda count: [one + 0.01 * torch.randn(count, 1, 8, 8)])


@pytest.mark.slow
def test_fid_comes_from_inception(tmp_path, monkeypatch):
    """The real net and loading code, on random weights that lie where the download would be."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("ladle.evaluation.judge.FID_SAMPLES", 2)
    file = tmp_path / "hub" / "checkpoints" / Path(inception.URL_INCEPTION_V3).name
    file.parent.mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(inception.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        weights = inception.FeatureExtractorInceptionV3("", ["2048"]).state_dict()
    torch.save({name: 2.5 * value if value.ndim == 4 else value for name, value in weights.items()}, file)

    data = write_classes(Path("data"), {"red": 14})
    results = ladle.train("gan", data, ["task.fid=true", "trainer.max_steps=1"]).results
    assert results["test"]["fid"] > 3 * results["real"]["fid"] > 0
