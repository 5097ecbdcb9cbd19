"""A real server, asked by a real client and a real browser."""

import base64
import io
import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import pytest
import soundfile
from PIL import Image

import ladle
from ladle.data import Index
from ladle.server import guard, limits
from ladle.server.verbs import Predict, Sample
from ladle.server.worker import Worker
from tests.server.serving import serving
from tests.support import LADLE, cli, ended, refusal, spawn, table, wait_for, write_table

NAME = "<img src=x onerror=alert(1)>猫.png"


def uploads(*files):
    return [("files", (file.name, file.read_bytes())) for file in files]


def pixels(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def test_answers_equal_the_command_lines_and_a_bad_file_has_its_own_error(colour_run, two, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    expected = cli("predict", colour_run, *two, "--unfamiliar").rows
    with serving(colour_run) as client:
        files = [*uploads(*two), ("files", (f"../{NAME}", b"no picture"))]
        *rows, bad = client.post("/predict?unfamiliar=true&maps=true", files=files).json()
        assert "/predict" in client.get("/openapi.json").json()["paths"]
        assert client.get("/docs").is_success
    for row, printed in zip(rows, expected, strict=True):
        assert (row["label"], str(row["unfamiliar"]).lower()) == (printed["label"], printed["unfamiliar"])
        assert row["confidence"] == pytest.approx(float(printed["confidence"]), abs=1e-5)
    np.testing.assert_allclose(pixels(rows[0]["map"]), ladle.load(colour_run).predict(two[0], maps=True).map[0], atol=1)
    assert (bad["input"], bad["label"], bad["error"]) == (f"../{NAME}", None, "not an image")
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_the_other_verbs(unbroken, two):
    def answers(task, query, **request):
        with serving(unbroken(task)) as client:
            return ladle.load(unbroken(task)), client.post(query, **request or {"files": uploads(*two)}).json()

    model, rows = answers("regressor", "/predict")
    np.testing.assert_allclose([row["height_low"] for row in rows], model.predict(two).height_low)
    model, rows = answers("metric", "/verify")
    assert rows == [model.verify(*two)]
    model, rows = answers("metric", "/embed")
    np.testing.assert_allclose([row["embedding"] for row in rows], model.embed(two))
    model, rows = answers("metric", "/cluster?threshold=0.1")
    assert [row["cluster"] for row in rows] == model.cluster(two, 0.1).cluster.tolist()
    model, rows = answers("anomaly", "/score?maps=true")
    np.testing.assert_allclose([row["score"] for row in rows], model.score(two).score)
    model, rows = answers("autoencoder", "/reconstruct")
    np.testing.assert_array_equal([pixels(row["output"]) for row in rows], model.reconstruct(two))
    model, rows = answers("translation", "/translate?to=late")
    np.testing.assert_array_equal([pixels(row["output"]) for row in rows], model.translate(two, "late"))
    model, rows = answers("gan", "/sample?n=3&seed=2&label=p01", json={})
    np.testing.assert_array_equal([pixels(row["output"]) for row in rows], model.sample(3, "p01", 2))
    model, rows = answers("gan", "/decode", json={"inputs": [[0.5] * 64]})
    np.testing.assert_array_equal(pixels(rows[0]["output"]), model.decode([0.5] * 64)[0])


def test_a_string_is_never_a_path(text_run, colour_run, two):
    Path("note.txt").write_text("awful awful")
    with serving(text_run) as client:
        row, _ = client.post("/predict", content=b'{"inputs": ["note.txt", "\\ud800"]}').json()
        (of_file,) = client.post("/predict", files=uploads(Path("note.txt"))).json()
    model = ladle.load(text_run)
    assert row["confidence"] == pytest.approx(model.predict(ladle.data.Text("note.txt")).confidence[0], abs=1e-5)
    assert of_file["confidence"] == pytest.approx(model.predict("awful awful").confidence[0], abs=1e-5)
    with serving(colour_run) as client:
        assert "Send them as multipart" in client.post("/predict", json={"inputs": [str(two[0])]}).json()["detail"]


def test_rows_of_a_table(table_run):
    expected = ladle.load(table_run).predict(write_table("new.csv", size=[2.5, ""], kind=["b", "<i>"]))
    with serving(table_run) as client:
        inputs = [{"size": 2.5, "kind": "b"}, {"kind": "<i>", "size": None}, {"size": "large", "kind": "b"}]
        *rows, bad = client.post("/predict", json={"inputs": inputs}).json()
        assert "the keys size, kind" in client.post("/predict", json={"inputs": [{"size": 1}]}).json()["detail"]
    np.testing.assert_allclose([row["confidence"] for row in rows], expected.confidence, atol=1e-6)
    assert "large" in bad["error"]


def test_a_table_is_read_as_on_the_command_line(table_run):
    Path("new.csv").write_bytes("Title\r\n\r\nnote;KIND;size\r\nété;b;2,5\r\n;;\r\nx;c;large\r\n".encode("cp1252"))
    expected = cli("predict", table_run, "new.csv", "--encoding", "cp1252", code=1).rows
    with serving(table_run) as client:
        answer = client.post("/predict?encoding=cp1252", files=uploads(Path("new.csv")))
        lacking = client.post("/predict", files=uploads(write_table("other.csv", size=[1], x=[2], y=[3])))
        assert lacking.json()["detail"].startswith("other.csv has no column 'kind'")
        assert "one table" in client.post("/predict", files=uploads(Path("new.csv"), Path("other.csv"))).text
    assert [row["cells"] for row in answer.json()] == [["été", "b", "2,5"], ["", "", ""], ["x", "c", "large"]]
    assert [row["error"] for row in answer.json()] == [row["error"] for row in expected] == ["", "it is blank", ""]
    assert answer.json()[0]["confidence"] == pytest.approx(float(expected[0]["confidence"]), abs=1e-5)
    assert "'large' in size" in answer.headers["Ladle-Warnings"]


def test_a_tables_cells_name_no_file_of_the_server(text_run):
    Path("secret.txt").write_text("awful awful")
    cells = [str(Path("secret.txt").absolute()), "../" * 9 + str(Path("secret.txt").absolute())]
    with serving(text_run) as client:
        rows = client.post("/predict", files=uploads(write_table("new.csv", review=cells))).json()
        together = client.post("/predict", files=uploads(write_table("one.csv", review=cells[:1]), Path("secret.txt")))
        assert "a name of its own" in client.post("/predict", files=uploads(Path("new.csv"), Path("secret.txt"))).text
    assert [(row["label"], bool(row["error"])) for row in rows] == [(None, True)] * 2
    assert together.json()[0]["confidence"] == pytest.approx(ladle.load(text_run).predict("awful awful").confidence[0])


def test_a_long_request_reports_its_progress_and_lets_others_in(table_run, monkeypatch):
    monkeypatch.setattr("ladle.server.worker.TURN_SECONDS", 0)
    file = write_table("long.csv", size=np.arange(50_000), kind=["b"] * 50_000)
    model, passes = ladle.load(table_run), []
    model.net.register_forward_pre_hook(lambda _, given: passes.append(len(given[0])))
    headers = {"Accept": "application/x-ndjson"}
    with serving(model) as client, client.stream("POST", "/predict", files=uploads(file), headers=headers) as long:
        lines = map(json.loads, long.iter_lines())
        assert next(lines)["total"] == 50_000
        assert [next(lines)["done"] for _ in range(3)] == [4, 5, 6]
        assert client.post("/predict", json={"inputs": [{"size": 1, "kind": "b"}]}).json()[0]["error"] == ""
    assert sum(passes) < 25_000  # The other request was answered in between, and leaving has ended the long one.


def test_rows_that_a_model_makes_have_their_columns():
    days = [f"2024-01-{number % 28 + 1:02}" for number in range(40)]
    data = write_table("rows.csv", size=np.arange(40) / 7, kind=["a", "b"] * 20, day=days)
    cli("train", "recipe=autoencoder", f"data.path={data}", "data.label=none", "trainer.max_steps=2", "run.dir=run")
    cli("reconstruct", "run", data, "-o", "made.csv")
    with serving("run") as client:
        (row,) = client.post("/reconstruct", json={"inputs": [{"size": 0, "kind": "a", "day": days[0]}]}).json()
    expected = table("made.csv")[0]
    assert row["output"] == expected | {"size": pytest.approx(float(expected["size"]), abs=1e-4)}


def test_refusals(colour_run, two, monkeypatch):
    with serving(colour_run) as client:
        assert client.get("/health", headers={"Origin": str(client.base_url)}).json()["status"] == "ok"
        for headers in (
            {"Host": "other.example"},
            {"Host": "["},
            {"Origin": "http://other.example"},
            {"Origin": "null"},
        ):
            assert client.post("/predict", files=uploads(*two), headers=headers).status_code == 403
        for body in (b"", b"[", b"[]", b'{"inputs": []}', b"[" * 10**5, b"\xff"):
            assert client.post("/predict", content=body).status_code == 400
        assert client.post("/predict", files=uploads(*[two[0]] * 257)).status_code == 400
        assert client.post("/predict?prob=true", files=uploads(*two)).status_code == 422
        assert client.post("/sample").status_code == 404
        monkeypatch.setattr(guard, "MOST_BYTES", 500)
        assert client.post("/predict", content=iter([b" " * 300] * 2)).status_code == 413
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as plain:  # The body never comes.
            plain.sendall(b"POST /predict HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 501\r\n\r\n")
            assert plain.recv(12) == b"HTTP/1.1 413"


def test_limits_count_what_a_request_costs_once_decoded(colour_run, unbroken, text_run, sounds, two, monkeypatch):
    def refused(answer, unit):
        return answer.status_code == 413 and unit in answer.json()["detail"]

    Image.new("1", (9000, 9000)).save(huge := Path("huge.png"))
    Image.new("1", (5000, 5000)).save(large := Path("large.png"))
    Image.new("1", (4, 9000)).save(long := Path("long.png"))
    with serving(colour_run) as client:
        assert refused(client.post("/predict", files=uploads(huge)), "pixels in one image")
        assert refused(client.post("/embed", files=uploads(*[large] * 9)), "200,000,000 pixels")
        assert client.post("/predict", files=uploads(large, *two)).status_code == 200
    with serving(unbroken("anomaly")) as client:
        assert refused(client.post("/score?maps=true", files=uploads(large)), "pixels to send back")
        assert refused(client.post("/score", files=uploads(*[long] * 9)), "tiles")
    with serving(text_run) as client:
        assert refused(client.post("/predict", json={"inputs": ["a" * 10**5] * 11}), "characters")
        assert refused(client.post("/predict", content=b" " * 17 * 10**6), "bytes of JSON")
    soundfile.write(silence := Path("silence.flac"), np.zeros(8000 * 301, np.int16), 8000)
    with serving(ladle.train("classifier", sounds, ["net=small_conv", "trainer.max_steps=1"]).dir) as client:
        assert refused(client.post("/embed", files=uploads(silence, silence)), "seconds of sound")
    monkeypatch.setitem(limits.MOST, "pixels to send back", 1000)
    with serving(unbroken("gan")) as client:
        assert refused(client.post("/sample?n=100"), "pixels to send back")


@pytest.mark.parametrize(("host", "chosen"), [("0.0.0.0", ""), ("127.0.0.1", "my own")])
def test_a_token_keeps_strangers_out_and_a_hangup_leaves_no_file(colour_run, two, tmp_path_factory, host, chosen):
    scratch = tmp_path_factory.mktemp("scratch")
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup it would be handed down ignored.
    process = spawn(LADLE, "serve", colour_run, "--port", 0, "--host", host, LADLE_TOKEN=chosen, TMPDIR=str(scratch))
    signal.signal(signal.SIGHUP, before)
    link = httpx.URL(process.stdout.readline().strip())
    token = link.params["token"]
    assert token == chosen or (not chosen and len(token) >= 32)
    with httpx.Client(base_url=link.copy_with(query=None), trust_env=False, timeout=60) as client:
        for path in ("/", "/health", "/docs", "/openapi.json", "/?token=", "/?token=é"):
            assert client.get(path).status_code == 401
        for given, status in ((token, 200), (token[:-1], 401)):
            headers = {"Authorization": f"Bearer {given}"}
            assert client.post("/predict", files=uploads(*two), headers=headers).status_code == status
        assert client.get(link).status_code == client.get("/docs", params=link.params).status_code == 200
    process.send_signal(signal.SIGHUP)
    ended(process, -signal.SIGHUP)
    assert not list(scratch.iterdir())


def test_waiting_requests_share_a_batch_and_one_that_fails_fails_alone(colour_run, colours):
    model, sizes, is_busy, may_go = ladle.load(colour_run), [], threading.Event(), threading.Event()
    model.net.register_forward_pre_hook(
        lambda _, given: (sizes.append(len(given[0])), is_busy.set(), may_go.wait(), None)[-1]
    )
    worker, indexes = Worker(model), [model.collect(colours / name / "000.png") for name in ("red", "green", "blue")]
    first = worker.submit(Predict(), indexes[0])
    is_busy.wait()
    answers, failing = [worker.submit(Predict(), index) for index in indexes], worker.submit(Sample(), Index(""))
    may_go.set()
    assert [answer.result()[0]["label"] for answer in (first, *answers)] == ["red", "red", "green", "blue"]
    assert [answer.result()[0]["input"] for answer in answers] == [index.names[0] for index in indexes]
    assert sizes == [1, 3]
    assert "no verb 'sample'" in str(failing.exception())


def test_concurrent_clients_each_get_their_own_answer(colour_run, colours):
    files = sorted(colours.glob("*/*.png"))
    with serving(colour_run) as client, ThreadPoolExecutor(16) as pool:
        rows = list(pool.map(lambda file: client.post("/predict", files=uploads(file)).json()[0], files))
    assert [(row["input"], row["label"]) for row in rows] == [(file.name, file.parent.name) for file in files]


def test_the_command(colour_run):
    process = spawn(LADLE, "serve", colour_run, "--port", 0)
    address = process.stdout.readline().strip()
    assert httpx.get(f"{address}/health", trust_env=False, timeout=60).json()["task"] == "classifier"
    assert httpx.get(address, headers={"Host": "other.example"}, trust_env=False).status_code == 403
    assert "Try another --port" in refusal("serve", colour_run, "--port", address.rpartition(":")[2])
    process.terminate()
    assert "Traceback" not in ended(process, -signal.SIGTERM).err


@pytest.mark.parametrize("ending", ["the upload ends", "a second Ctrl-C", "the client leaves"])
def test_a_stop_during_an_upload_is_quiet_and_leaves_no_file(colour_run, two, tmp_path_factory, ending):
    scratch = tmp_path_factory.mktemp("scratch")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would hand it down ignored.
    process = spawn(LADLE, "serve", colour_run, "--port", 0, TMPDIR=str(scratch))
    signal.signal(signal.SIGINT, before)
    url = httpx.URL(process.stdout.readline().strip())
    request = httpx.Request("POST", url, files=uploads(two[0]))
    headers = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex((url.host, url.port)) != 0

    with socket.create_connection((url.host, url.port), timeout=60) as client:
        client.sendall(f"POST /predict HTTP/1.1\r\n{headers}Expect: 100-continue\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        assert list(scratch.glob("ladle-*"))
        process.send_signal(signal.SIGINT)
        wait_for(is_closed, process)
        if ending == "the upload ends":
            client.sendall(request.read())
            assert client.recv(100).startswith(b"HTTP/1.1 200")
        elif ending == "a second Ctrl-C":
            process.send_signal(signal.SIGINT)
        else:
            client.close()
        assert "Traceback" not in ended(process, 130).err
    assert not list(scratch.glob("ladle-*"))


def test_sounds_go_in_and_come_back(sounds):
    run = ladle.train("autoencoder", sounds, ["trainer.max_steps=2", "net.width=2"])
    with serving(run.dir) as client:
        (row,) = client.post("/reconstruct", files=uploads(sounds / "200/0.wav")).json()
    kind, _, content = row["output"].partition(",")
    wave, _ = soundfile.read(io.BytesIO(base64.b64decode(content)))
    assert kind == "data:audio/wav;base64"
    np.testing.assert_allclose(wave, run.model.reconstruct(sounds / "200/0.wav")[0].clip(-1, 1), atol=1e-3)


def test_a_segmenter_gives_shares_masks_and_overlays(mask_run, two):
    with serving(mask_run) as client:
        files = [("files", file.read_bytes()) for file in two]
        rows, expected = (
            client.post("/predict?maps=true&masks=true", files=files).json(),
            ladle.load(mask_run).predict(two),
        )
    for row, own in zip(rows, expected, strict=True):
        assert row["shares"] == dict(zip(("background", "foreground"), own.shares.tolist(), strict=True))
        np.testing.assert_array_equal(np.squeeze(pixels(row["mask"])), own.mask)
        assert np.shape(pixels(row["map"])) == (16, 16, 3)
