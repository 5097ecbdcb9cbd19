"""A real server in a thread, and a real browser that is worked by its keyboard."""

import contextlib
import csv
import io
import re
import socket
import threading
import zipfile
from pathlib import Path

import httpx
import uvicorn
from playwright.sync_api import expect

import ladle
from ladle.server.app import create_app

PHONE, DESK = 360, 1300


@contextlib.contextmanager
def serving(run, token=None, gallery=None):
    listener = socket.create_server(("127.0.0.1", 0))
    app = create_app(
        run if isinstance(run, ladle.Model) else ladle.load(run), "<b>model", frozenset({"127.0.0.1"}), token, gallery
    )
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    (thread := threading.Thread(target=server.run, args=[[listener]])).start()
    try:
        with httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False, timeout=60
        ) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


@contextlib.contextmanager
def page_of(tab, run, **options):
    with serving(run, "a&b", **options) as client:
        tab.goto(f"{client.base_url}/?token=a%26b")
        expect(tab.locator("h1")).to_have_text("<b>model")
        yield
        assert_fits(tab)
        tab.goto("about:blank")


def assert_fits(tab):
    for width in (DESK, PHONE):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    tab.wait_for_function("() => [...document.images].every(image => image.naturalWidth > 0)")


def reach(tab, control):
    """Press Tab until a control has the focus."""
    expect(control).to_be_attached()
    for _ in range(200):
        if control.evaluate("control => control === document.activeElement"):
            return
        tab.keyboard.press("Tab")
    raise AssertionError(f"The keyboard cannot reach {control}.")


def press(tab, name):
    reach(tab, tab.get_by_role("button", name=name).last)
    tab.keyboard.press("Enter")


def type_in(tab, label, text):
    reach(tab, tab.get_by_label(label))
    tab.keyboard.type(text)


def choose(tab, *files, label="Drop"):
    reach(tab, tab.get_by_label(label))
    with tab.expect_file_chooser() as chooser:
        tab.keyboard.press("Space")
    chooser.value.set_files(files)


def wait_for_results(tab, count):
    expect(tab.get_by_role("status")).to_contain_text(re.compile(rf"\b{count:,} result"), timeout=120_000)


def saved(tab, control):
    reach(tab, control)
    with tab.expect_download() as download:
        tab.keyboard.press("Enter")
    return Path(download.value.path()).read_bytes()


def saved_rows(tab, delimiter=","):
    text = saved(tab, tab.get_by_role("button", name="as CSV").first).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter))


def saved_files(tab):
    with zipfile.ZipFile(io.BytesIO(saved(tab, tab.get_by_role("button", name="Save all").first))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
