import io
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from ladle.data.codecs import Framing
from ladle.data.codecs.image import ImageCodec, pixels
from ladle.data.items import BadItem
from ladle.data.sources import archives, open_source
from ladle.errors import LadleError
from tests.support import cli, picture, write_classes

RAMP = np.dstack([*np.meshgrid(np.arange(48) * 5, np.arange(32) * 7), np.full((32, 48), 90)]).astype(np.uint8)
CODEC = ImageCodec(shape=(3, 32, 48))


def layout(source):
    index = open_source(source)
    return sorted(zip(index.splits, index.labels, strict=True))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"quality": 95}),
        ("cmyk.jpg", "CMYK", {"quality": 95}),
        ("palette.png", "P", {}),
        ("opaque.png", "RGBA", {}),
        ("really_png.jpg", "RGB", {"format": "PNG"}),
        ("a.webp", "RGB", {"lossless": True}),
        ("a.bmp", "RGB", {}),
        ("a.gif", "P", {}),
        ("a.tiff", "RGB", {}),
        ("a.ppm", "RGB", {}),
    ],
)
def test_every_format_gives_the_same_picture(name, mode, options):
    Image.fromarray(RAMP).convert(mode, palette=Image.Palette.ADAPTIVE).save(name, **options)
    assert np.abs(CODEC.decode(Path(name)).astype(int) - RAMP).mean() < 4


def test_heic():
    pillow_heif.from_pillow(Image.fromarray(RAMP)).save("a.heic", quality=95)
    assert np.abs(CODEC.decode(Path("a.heic")).astype(int) - RAMP).mean() < 4


def test_grey_beside_colour_becomes_colour():
    Image.fromarray(RAMP[..., 0]).save("grey.pgm")
    np.testing.assert_array_equal(CODEC.decode(Path("grey.pgm")), RAMP[..., [0, 0, 0]])


def test_twelve_bits_in_a_file_of_sixteen_are_not_black():
    Image.fromarray(RAMP[..., 0].astype(np.uint16) * 16).save("scan.tif")
    seen = ImageCodec.infer([Path("scan.tif")], Framing()).decode(Path("scan.tif"))
    np.testing.assert_allclose(seen.astype(int), RAMP[..., :1], atol=1)


def test_a_large_photo_is_decoded_at_a_reduced_size():
    Image.fromarray(RAMP).resize((2400, 1600), Image.Resampling.BILINEAR).save("large.jpg")
    assert pixels.read_pixels(Path("large.jpg"), 3, 96).shape == (200, 300, 3)
    assert np.abs(CODEC.decode(Path("large.jpg")).astype(int) - RAMP).mean() < 2


def test_too_many_pixels_are_refused_from_the_header():
    Path("huge.pgm").write_bytes(b"P5 20000 20000 255\n")
    with pytest.raises(BadItem, match="limit of 250,000,000 pixels"):
        CODEC.decode(Path("huge.pgm"))


def test_clutter_wrappers_subfolders_and_links():
    root = Path("download/photos")
    write_classes(root / "Train", {"cat": 1, "dog": 1})
    write_classes(root / "validation", {"dog": 1})
    write_classes(root / "testing" / "cat", {"kitchen": 1})
    (root / "Train" / "bird").symlink_to(write_classes(Path("elsewhere").absolute(), {"x": 1}) / "x")
    picture((0, 0, 0), 0).save(root / "Train" / "dog" / "no_extension", "JPEG")
    for clutter in (".DS_Store", "Train/cat/._1.jpg", "Train/cat/Thumbs.db", "Train/cat/notes.txt", "README.md"):
        (root / clutter).write_text("clutter")
    for clutter in ("__MACOSX", "Train/.ipynb_checkpoints"):
        write_classes(root / clutter, {"cat": 1})
    expected = [("test", "cat"), *(("train", name) for name in ("bird", "cat", "dog", "dog")), ("val", "dog")]
    assert layout("download") == expected


@pytest.mark.parametrize(
    ("classes", "loose"), [(".", "test"), ("train", "test"), ("train", "test/Unknown"), ("train", "test/test1")]
)
def test_an_unlabelled_test_folder_is_no_class(classes, loose):
    write_classes(Path("data", classes), {"red": 8, "blue": 8})
    write_classes(Path("data"), {loose: 3}, seed=1)
    cli("train", "recipe=classifier", "data.path=data", "trainer.max_steps=1", "run.dir=run")
    assert cli("predict", "run", f"data/{loose}", "--probs").out.startswith("input,label,confidence,blue,red,error\n")


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_is_read_as_its_folder_and_only_the_cache_is_written(kind, colours, colour_run):
    archive = Path(shutil.make_archive("packed", kind, colours.parent, colours.name))
    assert open_source(archive).names == open_source(colours).names
    assert cli("eval", colour_run, archive).json == cli("eval", colour_run, colours).json
    assert len(cli("predict", colour_run, archive).rows) == 60
    assert list(Path.cwd().iterdir()) == [archive.absolute()]


@pytest.mark.parametrize("name", ["../escaped.png", "a/../../escaped.png", "..\\escaped.png", "C:/escaped.png"])
def test_an_archive_that_points_outside_is_refused(name):
    with zipfile.ZipFile("bad.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(LadleError, match="points outside the archive"):
        open_source("bad.zip")


def test_a_link_in_an_archive_is_not_written_through(tmp_path, capsys):
    (tmp_path / "outside").mkdir()
    link, content = tarfile.TarInfo("cat"), io.BytesIO()
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside")
    picture((0, 0, 0), 0).save(content, "PNG")
    with tarfile.open("linked.tar", "w") as archive:
        archive.addfile(link)
        (file := tarfile.TarInfo("cat/1.png")).size = content.tell()
        archive.addfile(file, io.BytesIO(content.getvalue()))
    assert open_source("linked.tar").names == ["cat/1.png"]
    assert not any((tmp_path / "outside").iterdir())
    assert "Leaving out 1 link" in capsys.readouterr().err


def test_a_damaged_or_oversized_archive(colours, monkeypatch):
    whole = Path(shutil.make_archive("whole", "gztar", colours))
    Path("cut.tar.gz").write_bytes(whole.read_bytes()[:9000])
    with pytest.raises(LadleError, match="may be damaged"):
        open_source("cut.tar.gz")
    monkeypatch.setattr(archives, "MOST_BYTES", 5000)
    with pytest.raises(LadleError, match=r"more than the limit of 5\.0 kB"):
        open_source(whole)
