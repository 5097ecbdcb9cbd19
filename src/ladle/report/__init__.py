"""Pictures of a run."""

from ladle.report.figures import Chart, Confusion, Figure, Series, Sheet, Table, roc_chart
from ladle.report.interpolation import interpolations
from ladle.report.sheet import contact_sheet, draw, pictures, sheets, side_by_side
from ladle.report.summary import Summary
from ladle.runtime.sheets import save_png
