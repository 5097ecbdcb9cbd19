import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from pycocotools import mask as coco
from sklearn.metrics import f1_score, jaccard_score

import ladle
from ladle.data.codecs.image.segments import VOID, SceneCodec
from ladle.data.codecs.tiles import Tiles
from ladle.tasks.segmenter.data import SegmenterData
from ladle.tasks.segmenter.predictor import _stitched
from tests.support import assert_same_run, cli, exported, picture, refusal, results, table, write_table

TRAIN = "train", "recipe=segmenter", "net=unet", "net.width=8", "callbacks=minimal"
PAINT = np.array([(100, 100, 100), (220, 40, 40), (40, 40, 220)])
PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0] + [7] * (252 * 3) + [224, 224, 192]


def scene(number, size=(32, 40)):
    """A red box and a blue one, as classes 1 and 2, and their corners."""
    random, classes, boxes = np.random.default_rng(number), np.zeros(size, np.uint8), {}
    for kind in (1, 2):
        top, left = random.integers(0, size[0] - 10), random.integers(0, size[1] // 2 - 10) + (kind - 1) * size[1] // 2
        classes[top : top + 10, left : left + 10] = kind
        boxes[kind] = [
            [int(x), int(y)] for x, y in ((left, top), (left + 10, top), (left + 10, top + 10), (left, top + 10))
        ]
    return picture(PAINT[classes], number, size), classes, boxes


def write(save=Image.fromarray, images="data/images/{}.png", masks="data/masks/{}.png", count=12, size=(32, 40)):
    for number in range(count):
        image, classes, _ = scene(number, size)
        for path, content in ((images, image), (masks, save and save(classes))):
            if content:
                Path(path.format(number)).parent.mkdir(parents=True, exist_ok=True)
                content.save(path.format(number))


def read(**settings):
    """The masks' codec, and the classes that it finds in each scene's mask."""
    data = SegmenterData("data", **settings).dataset
    numbers = [int("".join(filter(str.isdecimal, Path(name).stem))) for name in data.index.names]
    return data.spec.output, {
        n: data.spec.output.whole(mask) for n, mask in zip(numbers, data.index.target_images, strict=True)
    }


def agreement(found, expected=lambda classes: classes):
    assert len(found) == 12
    return min((own == expected(scene(number)[1])).mean() for number, own in found.items())


def with_palette(classes):
    (image := Image.fromarray(classes)).putpalette(PALETTE)
    return image


def looked_up(*values, dtype=np.uint8):
    return lambda classes: Image.fromarray(np.array(values, dtype)[classes])


KINDS = {
    "numbers": Image.fromarray,
    "deep": looked_up(0, 300, 1000, dtype=np.uint16),
    "levels": looked_up(0, 128, 255),
    "palette": with_palette,
    "colours": looked_up((0, 0, 0), (0, 200, 0), (250, 0, 250)),
    "clear": looked_up((0, 0, 0, 0), (0, 0, 0, 255), (255, 255, 255, 255)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_mask_is_written_as_it_was_read(kind):
    write(KINDS[kind])
    codec, found = read()
    assert agreement(found) == 1
    with Path("back.png").open("wb") as file:
        codec.write(codec.as_values(found[0]), file)
    back, given = Image.open("back.png"), Image.open("data/masks/0.png")
    assert (back.mode, back.getpalette(), back.tobytes()) == (given.mode, given.getpalette(), given.tobytes())


def test_palettes_that_differ_go_by_their_colours():
    write(lambda classes: KINDS["colours"](classes).quantize().remap_palette([*np.roll([0, 1, 2], classes.argmax())]))
    assert agreement(read()[1]) == 1


@pytest.mark.parametrize("values", [(0, 255, 255), (0, 38, 75), ((0, 0, 0), (0, 200, 0), (250, 0, 250))])
def test_a_jpeg_s_noise_makes_no_classes(values):
    write(
        lambda classes: looked_up(*values)(classes.repeat(4, 0).repeat(4, 1)), masks="data/masks/{}.jpg", size=(32, 40)
    )
    codec, found = read()
    assert (len(codec.values), codec.void) == (len(set(values)), ())
    assert agreement(found, lambda classes: classes.clip(max=len(codec.values) - 1).repeat(4, 0).repeat(4, 1)) > 0.98


@pytest.mark.parametrize(
    ("values", "settings", "classes", "void"),
    [
        ((0, 255, 255), {}, (0, 255), ()),
        ((0, 1, 255), {}, (0, 1), (255,)),
        ((0, 100, 255), {}, (0, 100, 255), ()),
        ((0, 100, 101), {}, (0, 100, 101), ()),
        ((0, 1, 255), {"void": []}, (0, 1, 255), ()),
        ((0, 1, 2), {"void": [0]}, (1, 2), (0,)),
    ],
)
def test_what_is_void(values, settings, classes, void):
    write(looked_up(*values))
    codec, found = read(**settings)
    assert (codec.values, codec.void, VOID in found[0]) == (classes, void, bool(void))


@pytest.mark.parametrize(
    ("kind", "file", "text"),
    [
        ("numbers", "classes.txt", "background\nred box\nblue box\nunused\n"),
        ("numbers", "labels.txt", "\ufeffred box\r\nblue box"),
        ("numbers", "classes.csv", "class_id,class_name\n0,background\n1,red box\n2,blue box"),
        ("numbers", "classes.txt", "0 background 9 9 9\n1 red box 255 0 0\n2 blue box 0 0 255"),
        ("levels", "_classes.csv", "Pixel Value, Class\n0, background\n255, blue box\n128, red box"),
        ("colours", "class_dict.csv", "name,r,g,b\nblue box,250,0,250\nbackground,0,0,0\nred box,0,200,0"),
        ("palette", "labelmap.txt", "# label:color_rgb\nbackground:0,0,0::\nblue box:0,128,0::\nred box:128,0,0::"),
    ],
)
def test_names_of_classes(kind, file, text):
    write(KINDS[kind])
    Path("data", file).write_text(text, encoding="utf-8")
    assert read()[0].names == ("background", "red box", "blue box")


@pytest.mark.parametrize(
    ("images", "masks"),
    [
        ("data/{}.jpg", "data/{}.png"),
        ("data/Kvasir-SEG/images/{}.png", "data/Kvasir-SEG/masks/{}.png"),
        ("data/{}.png", "data/{}_mask.png"),
        ("data/JPEGImages/{}.jpg", "data/SegmentationClass/{}.png"),
        ("data/train/{}.png", "data/trainannot/{}.png"),
        ("data/img/train/image_{}.png", "data/masks_png/train/mask_{}.png"),
        ("data/leftImg8bit/x{}_leftImg8bit.png", "data/gtFine/x{}_gtFine_labelIds.png"),
    ],
)
def test_layouts(images, masks):
    write(images=images, masks=masks)
    if "leftImg" in images:
        assert len(SegmenterData("data").dataset.index) == 12
    else:
        assert agreement(read()[1]) == 1


def write_coco():
    about = {"images": [], "annotations": [], "categories": [{"id": 7, "name": "a"}, {"id": 9, "name": "b"}]}
    for number in range(12):
        _, classes, boxes = scene(number)
        packed = coco.encode(np.asfortranarray((classes == 2).astype(np.uint8)))
        flat = (classes == 2).ravel("F")
        runs = np.diff([0, *np.flatnonzero(np.diff(flat, prepend=False)), len(flat)]).tolist()
        lengths = packed | {"counts": runs if number % 2 else packed["counts"].decode()}
        about["images"].append({"id": number, "file_name": f"{number}.png", "height": 32, "width": 40})
        for category, outline in ((7, [np.ravel(boxes[1]).tolist()]), (9, lengths)):
            about["annotations"].append({"image_id": number, "category_id": category, "segmentation": outline})
    Path("data/annotations.json").write_text(json.dumps(about))


def write_yolo():
    Path("data/labels").mkdir()
    Path("data/data.yaml").write_text("names: [a, b]")
    for number in range(12):
        shares = {kind: np.divide(box, (40, 32)).ravel() for kind, box in scene(number)[2].items()}
        lines = (" ".join(map(str, [kind - 1, *values])) for kind, values in shares.items())
        Path(f"data/labels/{number}.txt").write_text("\n".join(lines))


def write_labelme():
    for number in range(12):
        first, second = (np.array(box) - [[0, 0], [1, 0], [1, 1], [0, 1]] for box in scene(number)[2].values())
        shapes = [{"label": "a", "points": first.tolist()}]
        shapes += [{"label": "b", "points": second[[2, 0]].tolist(), "shape_type": "rectangle"}]
        Path(f"data/images/{number}.json").write_text(
            json.dumps({"shapes": shapes, "imageHeight": 32, "imageWidth": 40})
        )


@pytest.mark.parametrize("write_outlines", [write_coco, write_yolo, write_labelme])
def test_polygons(write_outlines):
    write(None)
    write_outlines()
    codec, found = read()
    assert (codec.names, agreement(found)) == (("background", "a", "b"), 1)
    assert cli("inspect", "data", "--json").json["masks"]["a"] == {"area": 100 / 1280, "images": 1}
    picture(0, 0).save("data/images/99.png")
    assert "1 image with no outlines" in cli(*TRAIN, "data.path=data", "trainer.max_steps=1").err


def test_outlines_of_other_data_go_by_their_names():
    write(None)
    write_labelme()
    shutil.copy("data/images/0.png", "data/images/eye_L.png")
    cli(*TRAIN, "data.path=data", "trainer.max_steps=1", "run.dir=run")
    model = ladle.load("run")
    for file in Path("data/images").glob("*.json"):
        file.write_text(json.dumps({"shapes": json.loads(file.read_text())["shapes"][1:]}))
    assert np.unique(model.dataset("data").stored_targets).tolist() == [0, 2]
    file.write_text(file.read_text().replace('"b"', '"c"'))
    assert "does not know the classes c" in refusal("eval", "run", "data")


def test_binary_masks_of_several_makes_have_one_foreground():
    makes = iter([(0, 1, 1), (0, 255, 255)] * 6)
    write(lambda classes: looked_up(*next(makes))(classes))
    assert agreement(read()[1], lambda classes: classes > 0) == 1
    write(
        lambda classes: (
            looked_up(0, 255, 255)(classes).resize((80, 64), 0).transform((80, 64), 0, (1, 0, 1, 0, 1, 1)).reduce(2)
        )
    )
    assert read()[0].values == (0, 255)


def test_splits_from_lists_tables_and_placeholders():
    def splits():
        data = SegmenterData("data").dataset
        return {
            split: {int(Path(data.index.names[row]).stem) for row in data.rows(split)} for split in ("test", "skipped")
        }

    write()
    Path("data/ImageSets/Segmentation").mkdir(parents=True)
    for name, numbers in (("train", range(9)), ("test", range(9, 12))):
        Path(f"data/ImageSets/Segmentation/{name}.txt").write_text("\n".join(map(str, numbers)))
    assert splits()["test"] == {9, 10, 11}
    shutil.rmtree("data/ImageSets")
    columns = {"image": [f"images/{n}.png" for n in range(12)], "split": ["test"] * 2 + ["train"] * 10}
    for more in ({}, {"mask": [f"masks/{n}.png" for n in range(12)]}):
        write_table("data/labels.csv", **columns, **more)
        assert (splits()["test"], read()[0].names) == ({0, 1}, ("0", "1", "2"))
    shutil.rmtree("data")
    write(images="data/train/images/{}.png", masks="data/train/masks/{}.png")
    write(
        lambda classes: Image.fromarray(0 * classes), "data/test/images/9{}.png", "data/test/masks/9{}.png", 5, (36, 44)
    )
    assert splits()["skipped"] == set(range(90, 95))


def test_what_does_not_fit_is_named():
    write(count=16)
    Path("data/masks/1.png").unlink()
    Image.open("data/masks/2.png").resize((80, 64), 0).save("data/masks/2.png")
    Image.open("data/masks/3.png").rotate(90, expand=True).save("data/masks/3.png")
    for said in (cli(*TRAIN, "data.path=data", "trainer.max_steps=1").err, cli("inspect", "data").err):
        assert "1 image with no target: images/1.png" in said
        assert "are scaled to fit: images/2.png" in said
        assert "whose mask has another size and shape: images/3.png" in said


def test_refusals(colours, colour_run):
    assert "such as images/ and masks/" in refusal(*TRAIN, f"data.path={colours}")
    assert "--masks is for segmenters" in refusal("predict", colour_run, colours, "--masks", "out")
    write(lambda classes: picture(100, 0, classes.shape))
    assert "recipe=autoencoder/image_to_image" in refusal(*TRAIN, "data.path=data")
    write(lambda classes: Image.fromarray(0 * classes))
    assert "nothing is marked" in refusal(*TRAIN, "data.path=data")
    shutil.rmtree("data/masks")
    write_yolo()
    Path("data/labels/3.txt").write_text("0 0.5 0.5 0.1 0.1")
    assert "3.txt: it has boxes" in refusal(*TRAIN, "data.path=data")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def with_void(classes):
        classes[:2] = 255
        return with_palette(classes)

    root = tmp_path_factory.mktemp("segmenter")
    write(with_void, f"{root}/data/images/{{}}.png", f"{root}/data/masks/{{}}.png", count=40)
    cli(*TRAIN, f"data.path={root}/data", f"run.dir={root}/run", "trainer.max_steps=80")
    return root / "run"


def test_the_scores_are_those_of_the_written_masks(run):
    tested = [row["input"] for row in table(run / "splits.csv") if row["split"] == "test"]
    rows = cli(
        "predict", run, *(run.parent / "data" / name for name in tested), "--masks", "out", "--maps", "shown"
    ).rows
    assert list(rows[0]) == ["input", "mask", "0", "1", "2", "map", "error"]
    answers = np.stack([Image.open(row["mask"]) for row in rows])
    truth = np.stack([Image.open(run.parent / "data" / name.replace("images", "masks")) for name in tested])
    scored, found = (truth[truth != 255], answers[truth != 255]), results(run)
    assert found["test"]["iou"] == pytest.approx(jaccard_score(*scored, average="macro"))
    assert [own["dice"] for own in found["test"]["per_class"].values()] == pytest.approx(
        f1_score(*scored, average=None)
    )
    assert found["interval"]["low"] <= found["test"]["iou"] > 0.9
    assert found["baseline"]["iou"] > 0.5
    assert float(rows[0]["1"]) == pytest.approx((answers[0] == 1).mean(), abs=1e-5)
    assert cli("eval", run, run.parent / "data").json["iou"] == found["test"]["iou"]
    assert "The worst images" in (run / "report.html").read_text()


def test_a_mask_has_the_size_and_the_orientation_that_people_see(run):
    image, classes, _ = scene(99, (150, 330))
    (exif := Image.Exif())[0x0112] = 6
    image.rotate(90, expand=True).save("turned.png", exif=exif)
    Path("broken.png").write_text("no picture")
    rows = cli("predict", run, "turned.png", "broken.png", "--masks", "out", code=1).rows
    assert (rows[1]["mask"], rows[1]["error"], Image.open("out/turned.png").size) == ("", "not an image", (330, 150))
    model = ladle.load(run)
    assert len(model.codec.tiles(Path("turned.png")).boxes) > 1
    np.testing.assert_array_equal(model.predict("turned.png").mask[0], Image.open("out/turned.png"))
    assert (np.asarray(Image.open("out/turned.png")) == classes).mean() > 0.98


def test_tiles_are_stitched_without_a_seam():
    codec, classes = SceneCodec(shape=(1, 16, 16), reduction=1), np.random.default_rng(0).integers(0, 5, (50, 91))
    boxes = codec.boxes(50, 91)
    logits = (torch.eye(5)[classes[a:b, c:d]].permute(2, 0, 1) for (a, b), (c, d) in boxes)
    np.testing.assert_array_equal(_stitched(logits, Tiles(np.zeros(0), boxes, (50, 91))), classes)


def test_thin_things_are_learnt_in_tiles_and_large_ones_whole():
    def cracked(classes):
        ImageDraw.Draw(mask := Image.fromarray(0 * classes)).line([(0, int(classes.argmax() % 200)), (239, 100)], 1)
        return mask

    write(lambda classes: Image.fromarray((np.indices(classes.shape)[0] > 90).astype(np.uint8)), size=(200, 240))
    assert len(SegmenterData("data", max_size=56).batched.index) == 12
    write(cracked, size=(200, 240))
    assert SegmenterData("data", max_size=56).spec.codec.reduction < 1.5
    data = SegmenterData("data", max_size=56, reduction=1)
    assert len(data.batched.index) == 12 * 20
    tiles = data.spec.codec.tiles(Path("data/images/0.png"))
    np.testing.assert_array_equal(data.batched.store.array[:20], tiles.stored)
    (a, b), (c, d) = tiles.boxes[7]
    np.testing.assert_array_equal(
        data.batched.stored_targets[7, ..., 0], np.asarray(Image.open("data/masks/0.png"))[a:b, c:d]
    )
    cli(*TRAIN, "data.path=data", "data.max_size=56", "trainer.max_steps=2", "run.dir=run")
    assert sum(results("run")["counts"].values()) == 12


@pytest.mark.parametrize("kind", ["hub", "timm"])
def test_frozen_features_are_cached_if_they_fit_and_resume_exactly(
    kind, hub_model, backbone, monkeypatch, signal_after
):
    write()
    name = f"net.name={hub_model('vit')}" if kind == "hub" else backbone[1][0]
    words = "train", "recipe=segmenter", "data.path=data", name, "data.min_size=0", "trainer.max_steps=6"
    assert "computed once" in cli(*words, "run.dir=whole").err
    signal_after(3)
    cli(*words, "run.dir=stopped", code=143)
    cli("resume", "stopped")
    assert_same_run("stopped", "whole")
    cli(*words, "net.frozen=false", "run.dir=tuned")
    weights = [next(ladle.load(run).net.encoder.parameters()) for run in ("whole", "tuned")]
    assert not torch.equal(*weights)
    monkeypatch.setenv("LADLE_CACHE_GB", "0")
    assert "each step computes its own" in cli(*words, "augment=none", "run.dir=uncached").err


def test_a_fork_and_an_own_net_train():
    write()
    cli("fork", "segmenter", "mine")
    words = "data.path=data", "trainer.max_steps=3"
    cli(*TRAIN, *words, "run.dir=usual")
    cli("train", "recipe=mine/recipe.yaml", *TRAIN[2:], *words, "run.dir=forked")
    assert results("forked")["test"] == results("usual")["test"]
    own = {"net": torch.nn.Conv2d(3, 3, 1), "trainer.max_steps": 3}
    own |= {"augment._target_": "torchvision.transforms.v2.RandomRotation", "augment.degrees": 30}
    assert ladle.train("segmenter", "data", own).model.predict("data/images/0.png").mask[0].shape == (32, 40)


@pytest.mark.slow
def test_the_export_gives_the_same_mask(run):
    session, about = exported(run)
    image = scene(50)[0]
    found = session(input=np.asarray(image)[None])["probs"][0].argmax(axis=0)
    np.testing.assert_array_equal(np.array(about["target"]["values"])[found], ladle.load(run).predict(image).mask[0])


@pytest.mark.slow
def test_two_ranks_train_test_and_predict(hub_model):
    write(size=(64, 80), count=70)
    words = f"net.name={hub_model('vit')}", "data.min_size=0", "data.size=32", "data.reduction=1", "trainer.max_steps=4"
    cli("train", "recipe=segmenter", "data.path=data", *words, "trainer.devices=2", "run.dir=run")
    assert cli("predict", "run", "data/images", "--devices", 2) == cli("predict", "run", "data/images")
