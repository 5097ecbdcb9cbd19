"""The rows of `metrics.csv`. They are part of each checkpoint, so a resumed run's file has no gap and no repeat."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ladle.files import optional_write, write_csv

Row = dict[str, float]


class History:
    """The numbers of one fit. The rows of a plan's `other_members` are written beside them."""

    def __init__(self, run: Path, other_members: Sequence[Row] = ()) -> None:
        self.folder, self.rows, self._others = run, list[Row](), other_members

    def add(self, step: int, values: Mapping[str, float]) -> None:
        if not self.rows or self.rows[-1]["step"] != step:
            self.rows.append({"step": step})
        self.rows[-1].update({name: float(value) for name, value in values.items()})

    def merged(self) -> list[Row]:
        by_step: dict[int, Row] = {}
        for row in (*self._others, *self.rows):
            step = int(row["step"])
            by_step[step] = row | by_step.get(step, {}) | {"step": step}
        return [by_step[step] for step in sorted(by_step)]

    def write(self) -> None:
        rows = self.merged()
        if names := list(dict.fromkeys(name for row in rows for name in row)):
            with optional_write():
                write_csv(self.folder / "metrics.csv", names, ([row.get(name, "") for name in names] for row in rows))
