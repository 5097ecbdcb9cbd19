"""Self-contained HTML pages."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup
from PIL import Image

from ladle.console import printable
from ladle.data import Array
from ladle.files import write_text
from ladle.report import charts
from ladle.runtime.sheets import sheet

MOST_SIDE = 1400
LONG_CELL = 24


def write_page(path: Path, template: str, **content: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ladle.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        kind=lambda figure: type(figure).__name__.lower(),
        svg=lambda chart: Markup(charts.svg(chart)),
        colours=charts.colours,
        embedded=_embedded,
        cell=cell,
        long_columns=_long_columns,
    )
    write_text(path, environment.get_template(template).render(content, template=template))


def cell(value: object) -> str:
    if isinstance(value, float):
        if 100 <= abs(value) < 1e12:
            return f"{value:,.0f}"
        return f"{value:.3f}" if 0.01 <= abs(value) < 100 or value == 0 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else printable(str(value))


def _long_columns(rows: Sequence[Sequence[object]]) -> set[int]:
    """Those whose cells have to wrap, such as texts and paths."""
    return {place for row in rows for place, value in enumerate(row) if len(cell(value)) > LONG_CELL}


def _embedded(images: Array, columns: int | None = None) -> str:
    image, content = sheet(images, columns), io.BytesIO()
    image.thumbnail((MOST_SIDE, MOST_SIDE), Image.Resampling.LANCZOS)
    kind = "png" if max(images.shape[1:3]) <= 64 else "jpeg"
    image.save(content, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
