"""The manual's examples run, each page in a folder of its own that holds the files that it speaks of."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, cli, write_classes

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("recipes/*/README.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@each_page
def test_the_commands_run(page, colours, people, sounds, texts, masks, request):
    lines = [shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines()]
    if not (commands := [words[1:] for words in lines if words[0] == "ladle" and words[1] != "serve"]):
        pytest.skip("It shows no command of Ladle's.")
    files = dict.fromkeys(("photos", "new_photos", "images", "NEW_PLACE"), colours) | {"reviews.csv": texts}
    files |= {"people": people, "recordings": sounds, "pairs": masks, "people.csv": f"{people}.csv"}
    files |= {"parts": colours / "red", "new_parts": colours / "blue"}
    files |= {"fruit": write_classes(Path("two"), {"apple": 8, "orange": 8}), "apples": colours / "red"}
    for name, target in (files | {"a.jpg": people / "p00/0.png", "b.jpg": people / "p00/1.png"}).items():
        Path(name).symlink_to(target)
    shutil.copytree(ROOT / "examples" / "fifth_task", ".", dirs_exist_ok=True)
    shutil.copy(ROOT / "tests" / "runs" / "plain_modules.py", "my_file.py")
    request.addfinalizer(lambda: [sys.modules.pop(name, None) for name in ("upright", "my_file")])
    if commands[0][0] not in ("train", "inspect", "recipes", "fork"):
        commands.insert(0, ["train", "recipe=classifier", "data.path=photos"])

    for words in commands:
        words, file = (words[:-2], words[-1]) if ">" in words else (words, None)
        if words[0] == "train":
            words += ["trainer.max_steps=2", "callbacks=minimal"]
        if "recipe=segmenter" in words:
            words += ["net=unet"]
        if "recipe=anomaly" in words:  # Its usual encoder is a download.
            words += ["net=small_conv", "data.size=16"]
        run = max(Path().glob("runs/**/run.json"), key=lambda file: file.stat().st_mtime_ns, default=Path()).parent
        printed = cli(*(run if word == "RUN" else word for word in words)).out
        if file:
            Path(file).write_text(printed, encoding="utf-8")


@pytest.mark.filterwarnings("ignore")
def test_the_python_examples_run(capsys):
    for example in (example for page in PAGES for example in blocks(page, "python")):
        exec(example, {})
    assert "[0 1 2 3 4]" in capsys.readouterr().out


def test_the_settings_on_composing_are_valid():
    for settings in blocks(ROOT / "docs" / "composing.md", "yaml"):
        Path("mine.yaml").write_text("defaults: [override /task: metric, override /data: digits]\n" + settings)
        cli("train", "recipe=mine.yaml", "trainer.max_steps=2")


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
