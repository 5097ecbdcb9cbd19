"""What the names of folders and files say about splits."""

import re
from functools import lru_cache

SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "test": "test",
    "testing": "test",
}
PLAIN_WORDS = {"set", "data", "dataset", "seg", "image", "images", "img", "imgs", "photos", "pictures", "jpg", "jpeg"}
PLAIN_WORDS |= {"png", "files", "audio", "wav", "wavs", "clips", "recordings", "texts"}


@lru_cache(maxsize=1024)
def split_of_folder(name: str) -> str | None:
    """`Train`, `test_set` and `val2017` are splits, and `train_station` is not."""
    words = [word for word in _words(name) if word not in PLAIN_WORDS]
    return SPLIT_NAMES.get(words[0]) if len(words) == 1 else None


def split_in_name(name: str) -> str:
    """The split that any word of a file's name stands for, as in `labels_train2017`, or ''."""
    return next((SPLIT_NAMES[word] for word in _words(name) if word in SPLIT_NAMES), "")


def is_plain_folder(name: str) -> bool:
    """Whether a folder's name says nothing about the class of what it holds."""
    words = set(_words(name))
    return bool(words) and words <= PLAIN_WORDS | SPLIT_NAMES.keys()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.lower())
