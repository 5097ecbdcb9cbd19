"""The usual names of a table's columns. Where there are several ranks, a name of an earlier one wins."""

import re

LABELS = (
    ("label", "labels", "class", "target", "标签", "类别"),
    ("category", "classes", "class name", "label name", "species", "breed", "identity", "sentiment", "diagnosis"),
    ("y", "outcome", "class id", "label id", "category id", "person", "tags", "分类"),
)
FILES = (
    *("path", "file", "filename", "file name", "filepath", "file path", "路径", "文件名"),
    *(f"{kind} {part}".strip() for kind in ("image", "img", "audio") for part in ("", "name", "path", "file")),
)
TEXTS = ("text", "review", "message", "sentence", "content", "comment", "tweet", "body", "文本", "评论", "内容")
SPLITS = ("split", "set", "subset", "partition", "usage", "is valid")
GROUPS = ("group", "group id")
KNOWN = {*(name for rank in LABELS for name in rank), *FILES, *TEXTS, *SPLITS, *GROUPS, "id"}


def plain(name: str) -> str:
    """`ImageId`, `image_id` and `Image ID` are one name."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_id(name: str) -> bool:
    return bool(re.fullmatch(r"(.* )?(id|uuid)|id .*|idx|index|row|编号|序号", plain(name)))


def may_be_id(name: str) -> bool:
    return bool(re.fullmatch(r".*(id|idx|index)|(.* )?no", plain(name)))


def speaks_of_files(name: str) -> bool:
    return plain(name) in FILES or bool(set(plain(name).split()) & {*FILES, "photo", "picture", "clip"})


def is_row_number(name: str) -> bool:
    """As pandas writes its index."""
    return bool(re.fullmatch(r"((unnamed|index level) \d+)?", plain(name)))
