"""The files below a folder, kept as their names."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Self

from ladle.data.items import Array
from ladle.data.lazy import Lazy, Strings
from ladle.media import MODALITIES, commonest, modality_of, walk_names


class Listing(Lazy[Path]):
    """`names` lead from `root` to each file, with `/` between folders. They are quicker to go through than paths."""

    def __init__(self, root: Path, names: Sequence[str]) -> None:
        super().__init__(root.joinpath, names)
        self.root, self.names = root, names

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls(folder, Strings(walk_names(folder)))

    def only(self, kept: Sequence[bool] | Array) -> Self:
        return self if all(kept) else type(self)(self.root, Strings(compress(self.names, kept)))

    def are_media(self, modality: str | None = None) -> list[bool]:
        """Whether each file is of a modality, by default the commonest."""
        found = [
            MODALITIES.get(name[name.rfind(".") :].lower()) or modality_of(self.root / name) for name in self.names
        ]
        wanted = modality or commonest(found)
        return [own is not None and own == wanted for own in found]
