import shutil
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl

import ladle
from ladle.data.codecs.image import ImageCodec
from tests.support import cli, picture, refusal, results, table, write_people

QUICK = ["net.width=8", "augment=none", "data.batch_size=32", "trainer.max_steps=80", "trainer.val_every=40steps"]


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_people(tmp_path_factory.mktemp("crowd"), 60, 6)


@pytest.fixture(scope="module")
def run(crowd, tmp_path_factory):
    return ladle.train("metric", crowd, [*QUICK, f"run.dir={tmp_path_factory.mktemp('run')}"])


@pytest.fixture(scope="module")
def untrained(crowd, tmp_path_factory):
    overrides = ["trainer.max_steps=10", "optim.lr=1e-9", f"run.dir={tmp_path_factory.mktemp('untrained')}"]
    return ladle.train("metric", crowd, [*QUICK, *overrides]).results["test"]["roc_auc"]


def people_in(run, split):
    return {row["label"] for row in table(Path(run) / "splits.csv") if row["split"] == split}


def test_it_learns_to_tell_strangers_apart(run, untrained):
    train, val, test = (people_in(run.dir, split) for split in ("train", "val", "test"))
    assert (len(train), len(val), len(test), len(train | val | test)) == (39, 9, 12, 60)
    assert run.results["test"]["roc_auc"] > untrained + 0.1
    assert run.results["baseline"].keys() == {"name", *run.results["test"]}
    assert "p00" not in (run.dir / "model" / "model.json").read_text()


@pytest.mark.parametrize("loss", ["arcface", "contrastive", "triplet", "triplet loss.mining=batch_hard"])
def test_each_loss_learns(crowd, loss, untrained):
    assert ladle.train("metric", crowd, [*QUICK, *f"loss={loss}".split()]).results["test"]["roc_auc"] > untrained + 0.1


def test_eval_and_a_loop_of_verify_agree_with_the_run(run, crowd):
    expected, pairs = run.results["test"], table(run.dir / "pairs.csv")
    assert cli("eval", run.dir, crowd).json == expected
    assert cli(
        "eval", shutil.copytree(run.dir / "model", "model"), crowd, "--pairs", run.dir / "pairs.csv"
    ).json == expected | {"clean_test": False}
    verdicts = [
        run.model.verify(crowd / pair["a"], crowd / pair["b"])["same"] == (pair["same"] == "1") for pair in pairs
    ]
    assert np.mean(verdicts) == expected["accuracy"]


def test_eval_warns_of_identities_that_were_trained_on(run, crowd):
    write_people(Path("others"), 4, 3, seed=1)
    assert "identities, going by their names" in cli("eval", run.dir, "others").err


def test_verify_with_a_false_accept_rate(run, crowd):
    command = "verify", run.dir, crowd / "p00/0.png", crowd / "p00/1.png", "--far"
    loose, strict = cli(*command, 0.5), cli(*command, 1e-6)
    assert list(loose.json) == ["same", "similarity", "threshold"]
    assert loose.json["threshold"] < strict.json["threshold"]
    assert ["too small to tell" in outcome.err for outcome in (loose, strict)] == [False, True]
    assert "far should be less than 1" in refusal(*command, 5)


def test_search_finds_distinct_identities_and_knows_a_stranger(run, crowd):
    stranger, *known = sorted(people_in(run.dir, "test"))
    for person in known:
        shutil.copytree(crowd / person, f"gallery/{person}", ignore=shutil.ignore_patterns("0.png"))
    queries = crowd / known[0] / "1.png", crowd / stranger / "0.png", "missing.png"
    rows = cli("search", run.dir, "gallery", *queries, "-k", 3, code=1).rows
    assert list(rows[0]) == ["input", "rank", "match", "label", "similarity", "same", "error"]
    assert [row["rank"] for row in rows] == [*"123123", ""]
    assert (rows[0]["match"], rows[0]["same"], rows[3]["same"]) == (f"gallery/{known[0]}/1.png", "true", "false")

    found = run.model.search("gallery", queries[1], k=99)
    similarity = (run.model.embed("gallery") @ run.model.embed(queries[1])[0]).reshape(len(known), -1).max(axis=1)
    assert found.label.tolist() == [known[place] for place in np.argsort(-similarity)]
    np.testing.assert_allclose(found.similarity, np.sort(similarity)[::-1], atol=1e-5)


def test_the_gallery_is_cached_and_changes_are_noticed(run, crowd, monkeypatch):
    shutil.copytree(crowd / "p00", "gallery")
    query, decoded, decode = crowd / "p01" / "0.png", [], ImageCodec.decode
    run.model.search("gallery", query)
    monkeypatch.setattr(ImageCodec, "decode", lambda spec, item: decoded.append(item.name) or decode(spec, item))
    shutil.copy(query, "gallery/3.png")
    Path("gallery/4.png").unlink()
    found = run.model.search("gallery", query, k=9)
    assert decoded == ["3.png", "0.png"]
    assert (found.label[0], sorted(found.label)) == ("3", [*"01235"])


def test_people_in_the_test_pairs_are_not_trained_on(crowd):
    Path("pairs.csv").write_text("a,b,same\np00/0.png,p00/1.png,1\np01/0.png,p02/0.png,0\np01/0.png,p01/1.png,1\n")
    command = "train", "recipe=metric", f"data.path={crowd}", "data.pairs=pairs.csv", "trainer.max_steps=1"
    assert "Removed from training: 3 identities" in cli(*command, "run.dir=run").err
    assert people_in("run", "test") == {"p00", "p01", "p02"}
    assert not people_in("run", "test") & (people_in("run", "train") | people_in("run", "val"))
    assert cli("eval", "run", crowd, "--pairs", "pairs.csv").json == results("run")["test"]
    Path("pairs.csv").write_text("a,b,same\np00/0.png,p00/9.png,1\np01/0.png,p02/0.png,0\n")
    assert "p00/9.png (line 2)" in refusal(*command)


def test_given_splits_that_share_identities_are_drawn_anew(capsys):
    write_people(Path("data/train"), 8, 3)
    write_people(Path("data/test"), 8, 2, seed=1)
    run = ladle.train("metric", "data", ["trainer.max_steps=1"])
    assert "share identities" in capsys.readouterr().err
    assert not people_in(run.dir, "train") & people_in(run.dir, "test")


@pytest.mark.parametrize(("group", "path"), [("subfolder", "v{visit}/{n}.png"), (r"^(v\d)_", "v{visit}_{n}.png")])
def test_matches_within_a_group_are_left_out(group, path):
    for person, visit, n in np.ndindex(8, 2, 5):
        file = Path(f"data/p{person}", path.format(visit=visit, n=n))
        file.parent.mkdir(parents=True, exist_ok=True)
        picture(np.random.default_rng([person, visit]).integers(256, size=3), [person, visit, n]).save(file)
    loose, grouped = (ladle.train("metric", "data", {"trainer.max_steps": 1, "data.group": g}) for g in (None, group))
    matches = [pair for pair in table(grouped.dir / "pairs.csv") if pair["same"] == "1"]
    assert all(("v0" in pair["a"]) != ("v0" in pair["b"]) for pair in matches)
    assert grouped.results["test"]["recall_at_1"] < loose.results["test"]["recall_at_1"] == 1


def test_unlabelled_data_learns_from_two_views(crowd):
    pixels = np.stack([picture((0, 0, 0), 0)] * 300) + np.random.default_rng(0).integers(
        0, 150, (300, 4, 4, 3), np.uint8
    ).repeat(4, 1).repeat(4, 2)
    overrides = ["net.width=8", "augment=photos", "augment.flip=false", "trainer.val_every=100steps"]
    before, after = (ladle.train("metric", pixels, [*overrides, f"trainer.max_steps={n}"]) for n in (1, 80))
    assert after.results["test"]["recall_at_1"] > before.results["test"]["recall_at_1"] + 0.1
    assert after.model.eval(pixels) == after.results["test"]
    with pytest.raises(ladle.LadleError, match="needs augmentation"):
        ladle.train("metric", pixels, ["augment=none"])


@pytest.mark.parametrize("frozen", ["auto", "false"])
def test_a_pretrained_backbone_is_also_scored_before_training(people, backbone, frozen, capsys):
    run = ladle.train("metric", people, [*backbone[1], f"net.frozen={frozen}", "trainer.max_steps=3"])
    assert run.results["pretrained"].keys() == run.results["test"].keys()
    said = capsys.readouterr()
    assert "before training" in said.out
    assert ("features are computed once" in said.err) == (frozen == "auto")


@pytest.mark.parametrize(("identities", "each", "found"), [(5, 3, "5 identities"), (20, 1, "0 identities")])
def test_too_few_identities(identities, each, found):
    write_people(Path("data"), identities, each)
    message = refusal("train", "recipe=metric", "data.path=data")
    assert f"has {found} with two or more different images" in message
    assert "at least 6 are needed" in message


def test_a_verb_of_another_task_names_the_models_own(run, colour_run):
    assert "Its verbs are: verify, search, embed, eval" in refusal("predict", run.dir, "any.png")
    assert "Its verbs are: predict, embed, eval" in refusal("verify", colour_run, "a.png", "b.png")
    assert "--pairs is for" in refusal("eval", colour_run, "data", "--pairs", "pairs.txt")
    with pytest.raises(AttributeError, match="Its verbs are"):
        run.model.predict("any.png")


@pytest.mark.filterwarnings("ignore")
def test_under_a_plain_trainer(crowd):
    data = ladle.MetricDataModule(crowd, batch_size=16)
    module, trainer = ladle.MetricModule(data.spec, loss={"name": "triplet"}), pl.Trainer(max_epochs=3, logger=False)
    trainer.fit(module, data)
    assert trainer.test(module, data)[0]["test/roc_auc"] > 0.9


@pytest.mark.filterwarnings("ignore")
def test_a_plain_trainer_may_validate_only_a_part(people, monkeypatch):
    monkeypatch.setattr("ladle.core.data.pass_size", lambda *_: 1)
    data = ladle.MetricDataModule(people, batch_size=4)
    (trainer := pl.Trainer(fast_dev_run=True)).fit(ladle.MetricModule(data.spec), data)
    assert trainer.global_step == 1


def test_search_does_not_write_over_its_gallery(unbroken, people):
    Path("gallery.csv").write_text(kept := f"file,label\n{people}/p00/0.png,a\n")
    words = "search", unbroken("metric"), "gallery.csv", people / "p00/1.png", "-o", "gallery.csv"
    assert "is data of this" in refusal(*words)
    assert Path("gallery.csv").read_text() == kept
