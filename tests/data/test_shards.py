import gzip
import io
import os
import shlex
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ladle
from ladle.data import store
from ladle.data.codecs.image import ImageCodec
from ladle.data.reading import Reading
from ladle.data.shards import tar
from ladle.data.sources import open_source
from ladle.data.stream import ShardStream
from ladle.errors import LadleError
from ladle.files import cache_dir
from ladle.storage.remote import expanded, files_at
from tests.runs.commands import TASKS, training
from tests.s3_server import SECRET
from tests.support import (
    as_shards,
    assert_same_run,
    cli,
    refusal,
    results,
    table,
    write_classes,
    write_table,
    write_tars,
)

CODEC = ImageCodec(shape=(3, 16, 16))
TRAIN = "train", "recipe=classifier", "net=small_conv", "net.width=4", "trainer.max_steps=12", "data.batch_size=16"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LADLE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def shards(colours):
    return as_shards(colours, "shards", 4)


def content_by_label(source, **keys):
    index = open_source(source, Reading(**keys))
    opened = store.open_store(index.items, CODEC)
    return sorted(zip(index.labels, opened.hashes, map(bytes, opened.array[np.arange(len(index))]), strict=True))


def write_parquet(path, files, kind=datasets.Image, rows=7, **more):
    names = sorted({file.parent.name for file in files}, reverse=True)
    columns = {
        "data": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "fine": [names.index(file.parent.name) for file in files],
    }
    dataset = datasets.Dataset.from_dict(columns | more).cast_column("data", kind(decode=False))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.cast_column("fine", datasets.ClassLabel(names=names)).to_parquet(path, batch_size=rows)


def test_shards_of_every_kind_hold_what_their_folder_does(colours, shards, monkeypatch):
    files = sorted(colours.glob("*/*"))
    for number in (0, 1):
        write_parquet(f"hub/data/train-0000{number}-of-00002.parquet", files[number::2])
    write_parquet("one_group.parquet", files * 5, rows=1000)
    Path("packed").mkdir()
    shutil.copy("shards/classes.txt", "packed")
    for file in shards.glob("*.tar"):
        Path("packed", f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    expected = content_by_label(colours)
    for source in ("shards", "shards/train-{000..003}.tar", "shards/*.tar", "hub", "packed"):
        assert content_by_label(source) == expected, source
    assert content_by_label("one_group.parquet") == sorted(expected * 5)
    assert open_source("hub").classes == ("red", "green", "blue")
    assert not any(cache_dir("unpacked").iterdir())
    monkeypatch.setenv("LADLE_CACHE", "small")
    monkeypatch.setenv("LADLE_CACHE_GB", "0")
    assert content_by_label("one_group.parquet") == sorted(expected * 5)
    assert not any(Path("small").glob("stores/shards-*/*"))


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_is_read_as_tarfile_reads_it(layout):
    names = ["./a.png", "./a.cls", f"{'long/' * 25}b.seg.png", "é 猫/c.JPG", "._c.jpg", "d.txt"]
    with tarfile.open("x.tar", "w", format=layout) as archive:
        archive.add(Path.cwd(), "folder", recursive=False)
        for size, name in zip((0, 1, 511, 512, 513, 2000), names, strict=True):
            (about := tarfile.TarInfo(name)).size = size
            archive.addfile(about, io.BytesIO(os.urandom(size)))
    with tarfile.open("x.tar") as archive:
        shown = [one for one in archive if one.isfile() and one.name != "._c.jpg"]
        expected = [(one.name.lower(), one.offset_data, archive.extractfile(one).read()) for one in shown]
    samples = list(tar.samples(files_at("x.tar")[0], 4096))
    assert [len(sample) for sample in samples] == [2, 1, 1, 1]
    assert [(f"{a}.{b}", *rest) for sample in samples for a, b, *rest in sample.values()] == expected


def test_splits_come_from_the_names_and_fields_from_the_keys(colours):
    files = sorted(colours.glob("*/*"))
    for name, own in (("train", files[::2]), ("validation", files[1::4]), ("test", files[3::4]), ("extra", files[:2])):
        about = [
            {"label": file.parent.name, "size": row / 4, "tags": ["a", "b"][: row % 3]} for row, file in enumerate(own)
        ]
        write_tars("data", own, 2, name, json=about)
    index = open_source("data")
    assert [index.splits.count(split) for split in ("train", "val", "test", "")] == [30, 15, 15, 0]
    assert (index.classes, index.names[0]) == (("blue", "green", "red"), "test-000.tar/000000.png")
    assert open_source("data", Reading(label="size")).labels[:2] == ["0.0", "0.25"]
    assert open_source("data", Reading(label="tags")).labels[:3] == ["[]", '["a"]', '["a", "b"]']
    assert open_source("data", Reading(label="tags", group="label")).groups[0] == "blue"
    with pytest.raises(LadleError, match=r"has no field colour.*label, size, tags"):
        open_source("data", Reading(label="colour"))


def test_an_archive_of_a_folder_is_no_shard(colours):
    shutil.make_archive("photos-2024", "tar", colours)
    assert open_source("photos-2024.tar").names[0] == "blue/000.png"
    shutil.move(shutil.make_archive("food101", "gztar", colours), "food101.tar")
    assert len(open_source("food101.tar")) == 60
    for year in (2023, 2024):
        shutil.make_archive(f"table/raw_{year}", "tar", colours)
    write_table("table/train.csv", size=np.random.default_rng(0).random(30), label=["a", "b"] * 15)
    assert len(open_source("table")) == 30


def test_numbers_between_dots_tell_samples_apart(colours):
    Path("data").mkdir()
    for number, name in enumerate(("red", "blue")):
        with tarfile.open(f"data/part{number}.tar", "w") as archive:
            for row, file in enumerate(colours.glob(f"{name}/*")):
                archive.add(file, f"{name}/{name}.{row}.png")
    assert open_source("data").labels == ["red"] * 20 + ["blue"] * 20


@pytest.mark.parametrize("keep", [0.5, "whole members", "zeros"])
def test_a_tar_that_is_cut_short_is_named(shards, keep):
    with tarfile.open(file := shards / "train-002.tar") as archive:
        border = archive.getmembers()[8].offset
    content = file.read_bytes()
    cuts = {0.5: content[: border + 700], "whole members": content[:border]}
    file.write_bytes(cuts.get(keep) or content[:border] + bytes(1024) + content[border + 1024 :])
    assert "train-002.tar is damaged" in refusal(*TRAIN, "data.path=shards")


def test_a_shard_that_is_gone_is_named(colours, shards, signal_after):
    files = sorted(colours.glob("*/*"))
    for number in (0, 2):
        write_parquet(f"hub/train-0000{number}-of-00003.parquet", files[number::3])
    assert "these are missing: 00001" in refusal(*TRAIN, "data.path=hub")
    os.truncate("hub/train-00000-of-00003.parquet", 3000)
    assert "train-00000-of-00003.parquet is damaged" in refusal(*TRAIN, "data.path=hub/*.parquet")
    assert "train-004.tar" in refusal(*TRAIN, "data.path=shards/train-{000..004}.tar")
    assert "in quotes" in refusal(*TRAIN, *(f"data.path={file}" for file in shards.glob("*.tar")))
    signal_after(3)
    cli(*TRAIN, "data.path=shards", "run.dir=run", code=143)
    Path("shards/train-001.tar").unlink()
    for words in (("resume", "run"), (*TRAIN, "data.path=shards/*.tar")):
        assert "train-*, these are missing: 001" in refusal(*words)
    Path("shards/train-003.tar").rename("shards/train-001.tar")
    assert "train-001.tar/" in refusal("resume", "run")


def test_a_shard_that_changes_under_a_run_is_named(shards, after_step, monkeypatch):
    monkeypatch.setenv("LADLE_CACHE_GB", "0")
    after_step(2, lambda _: shutil.copy("shards/train-000.tar", "shards/train-001.tar"))
    assert "train-001.tar has changed" in cli(*TRAIN, "data.path=shards", code=1).err


@pytest.mark.parametrize("surveyed", [0, 1000])
def test_streaming_and_resuming_change_nothing(people, surveyed, monkeypatch, signal_after):
    monkeypatch.setattr(store, "MOST_SURVEYED", surveyed)
    words = *TRAIN, f"data.path={as_shards(people, 'shards', 5, mixed=False)}", "augment=strong"
    cli(*words, "run.dir=kept")
    assert any(cache_dir("stores").glob("blocks-*/0"))
    monkeypatch.setenv("LADLE_CACHE", "small")
    monkeypatch.setenv("LADLE_CACHE_GB", "0")
    signal_after(7)
    assert "It is streamed" in cli(*words, "run.dir=streamed", code=143).err
    cli("resume", "streamed")
    assert not any(Path("small").glob("**/blocks-*/*"))
    assert_same_run("kept", "streamed")


def test_an_unreadable_item_is_named_whenever_it_is_found(colours, monkeypatch):
    shutil.copytree(colours, "data")
    Path("data/red/003.png").write_text("no picture")
    as_shards(Path("data"), "shards", 2, mixed=False)
    assert "Skipping 1 item that cannot be read: train-001.tar/000043.png" in cli(*TRAIN, "data.path=shards").err
    monkeypatch.setattr(store, "MOST_SURVEYED", 0)
    monkeypatch.setenv("LADLE_CACHE", "another")
    assert "train-001.tar/000043.png cannot be read" in cli(*TRAIN, "data.path=shards").err


@given(st.integers(1, 3000), st.integers(1, 300), st.integers(1, 70), st.integers(0, 3))
def test_an_epoch_of_shards_has_every_item(count, batch_size, block, epoch):
    rows = np.arange(count)
    stream = ShardStream(rows, batch_size, 0, rows // block, rows // block * 0.618 % 1)
    steps = range(epoch * stream.steps_per_epoch, (epoch + 1) * stream.steps_per_epoch)
    assert set(np.concatenate([stream(step) for step in steps])) == set(rows)


def test_a_rank_keeps_to_its_shards_and_every_batch_mixes_sorted_classes():
    rows = np.arange(200_000)
    blocks, places = rows // 50, rows // 5000 * 0.618 % 1
    stream = ShardStream(rows, 256, 0, blocks, places)
    batches = np.stack([stream(step) for step in range(stream.steps_per_epoch)])
    assert min(len(set(batch // 20_000)) for batch in batches) >= 9
    assert max(len(np.unique(blocks[batches[at : at + 16]])) for at in range(0, len(batches), 16)) < 300
    for epoch in (0, 1):
        own = [stream.batch(step + epoch * len(batches), 1, 4) for step in range(len(batches))]
        assert set(np.concatenate(own)) == set(batches[:, 64:128].ravel())
    assert len(np.unique(batches[:, 64:128] // 5000)) == 10


def test_verbs_take_shards(colour_run, colours, shards):
    rows = cli("predict", colour_run, shards).rows
    assert (len(rows), rows[0]["input"]) == (60, "shards/train-000.tar/000000.png")
    by_folder = cli("predict", colour_run, colours).rows
    assert sorted((one["label"], one["confidence"][:5]) for one in rows) == sorted(
        (one["label"], one["confidence"][:5]) for one in by_folder
    )
    assert cli("predict", colour_run, "shards/train-{000,001}.tar", "shards/train-002.tar").rows == rows[:45]
    assert cli("predict", colour_run, *sorted(shards.glob("*.tar"))).rows == rows
    assert cli("predict", colour_run, f"{colours}/blue/*.png").rows == by_folder[:20]
    assert cli("inspect", shards, "--json").json["items"] == 60
    as_shards(write_classes(Path("new"), {"red": 9, "green": 9, "blue": 9}, seed=1), "new_shards", 2)
    scores = [cli("eval", colour_run, source).json for source in ("new", "new_shards")]
    assert scores[0]["loss"] == pytest.approx(scores[1]["loss"], abs=1e-5)


def test_sounds_and_masks_in_shards(sounds, masks):
    write_parquet("sounds.parquet", sorted(sounds.glob("*/*")), datasets.Audio)
    cli(*TRAIN, "data.path=sounds.parquet", "run.dir=sounds")
    assert {row["label"] for row in table("sounds/splits.csv")} == {one.name for one in sounds.iterdir()}
    assert len(ladle.load("sounds").embed("sounds.parquet")) == 48
    images = sorted(masks.glob("images/*"))
    write_tars("pairs", images, 2, **{"mask.png": [(masks / "masks" / file.name).read_bytes() for file in images]})
    cli("train", "recipe=autoencoder/image_to_image", "data.path=pairs", "trainer.max_steps=2", "run.dir=masks")
    assert "iou" in results("masks")["test"]


def test_braces_expand_as_in_a_shell():
    assert expanded("{a,b}-{08..10}.tar") == [f"{one}-{n}.tar" for one in "ab" for n in ("08", "09", "10")]


def test_a_bucket_that_fails_now_and_then_holds_the_data_and_the_run(bucket, shards, signal_after, monkeypatch):
    cli(*TRAIN, "data.path=shards", "run.dir=local")
    data, run = bucket.put(shards, "colours"), f"{bucket.url}/runs/first"
    bucket.behave(fails_every=25)
    signal_after(5)
    stopped = cli(*TRAIN, f"data.path={data}", f"run.dir={run}", code=143).err
    assert f"resume {run}" in stopped
    assert "already holds a run" in refusal(*TRAIN, f"data.path={data}", f"run.dir={run}")
    monkeypatch.setenv("LADLE_CACHE", "another machine")
    finished = cli("resume", run)
    assert f"predict {run} " in finished.out
    bucket.files.get(f"{run}/", "fetched/", recursive=True)
    assert_same_run("fetched", "local")
    texts = [stopped, finished.out, finished.err, *(one.read_text("latin1") for one in Path("fetched").rglob("*.*"))]
    assert not any(SECRET in text for text in texts)
    assert [row["label"] for row in cli("predict", run, data).rows] == [
        row["label"] for row in cli("predict", "local", shards).rows
    ]


def test_a_run_that_cannot_be_uploaded_is_kept(bucket, shards, after_step):
    bucket.files.mkdir("doomed")
    after_step(2, lambda _: bucket.files.rm("doomed", recursive=True))
    assert "kept as runs/unsent/" in cli(*TRAIN, "data.path=shards", "run.dir=s3://doomed/run", code=1).err
    (kept,) = Path("runs/unsent").iterdir()
    assert results(kept)["steps"] == 12


def test_other_data_in_a_bucket_is_fetched(bucket, colours, colour_run):
    url = bucket.put(colours, "folder")
    assert content_by_label(url) == content_by_label(colours)
    assert cli("predict", colour_run, f"{url}/red").rows[0]["input"] == f"{url}/red/000.png"
    assert f"no file at {url}/nothing" in refusal(*TRAIN, f"data.path={url}/nothing")
    assert "Cannot write to s3://no-bucket/run" in refusal(*TRAIN, f"data.path={url}", "run.dir=s3://no-bucket/run")


@pytest.mark.parametrize(
    "url",
    ["https://me:hunter2@127.0.0.1/a.tar", "s3://bucket/a.tar?signature=hunter2", "s3://id:hunter2/x@bucket/a.tar"],
)
def test_a_url_with_credentials_is_refused_and_not_repeated(url):
    for words in ((*TRAIN, f"data.path={url}"), ("inspect", url), (*TRAIN, "data=digits", f"run.dir={url}")):
        assert "hunter2" not in (message := refusal(*words))
        assert "cannot hold a login" in message


def test_a_web_server_that_fails_once_and_knows_no_ranges(colours, shards, monkeypatch):
    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path in failed:
                return super().do_GET()
            failed.add(self.path)
            return self.send_error(503)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=Path.cwd())) as server:
        failed, url = set(), f"http://127.0.0.1:{server.server_port}/shards"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            for source in (f"{url}/", f"{url}/train-{{000..003}}.tar"):
                assert content_by_label(source) == content_by_label(colours)
        finally:
            server.shutdown()


@pytest.mark.parametrize("task", [*TASKS, "anomaly"])
def test_every_task_trains_on_shards(task, people):
    rows = table(f"{people}.csv")
    about = [row | {"tags": row["tags"].split(",") if row["tags"] else []} for row in rows]
    files = [people.parent / row["image"] for row in rows]
    write_tars("shards", files, 4, cls=[int(file.parent.name[1:]) for file in files], json=about)
    next_commands = cli(*training(task, people, "run"), "data.path=shards", "trainer.max_steps=2").out
    for command in next_commands.partition("Next:\n")[2].splitlines():
        if (words := shlex.split(command)[1:])[0] != "export":
            cli(*words)
    cli("eval", "run", "shards")
