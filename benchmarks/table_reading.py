"""How long Ladle takes to read a CSV of a million rows and 20 columns, beside Arrow alone. It makes the table up.

python benchmarks/table_reading.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ladle.console import muted
from ladle.data.sources import open_source

ROWS, ROUNDS = 1_000_000, 7


def table(towns):
    random = np.random.default_rng(0)
    columns = {f"amount{n}": random.normal(50, 20, ROWS).round(3) for n in range(10)}
    columns |= {f"count{n}": random.integers(0, 5000, ROWS) for n in range(4)}
    columns |= {f"town{n}": random.choice(towns, ROWS) for n in range(4)}
    columns["day"] = np.datetime64("2020-01-01") + random.integers(0, 1500, ROWS)
    return pa.table(columns | {"label": random.choice(["yes", "no"], ROWS)})


def seconds(read, file):
    start = time.perf_counter()
    with muted():
        read(file)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for title, town, quotes in (
            ("plain", "Bern", "none"),
            ("quoted", "Bern", "needed"),
            ("accents", "Köln", "none"),
        ):
            file = Path(folder, "table.csv")
            csv.write_csv(table([town, "Oslo", "New York", "Rome"]), file, csv.WriteOptions(quoting_style=quotes))
            arrow, ladle = np.median(
                [[seconds(read, file) for read in (csv.read_csv, open_source)] for _ in range(ROUNDS)], 0
            )
            print(f"{title}: Arrow {arrow:.2f} s, Ladle {ladle:.2f} s, {ladle / arrow:.1f} times", flush=True)
