"""Pictures of a run."""

from ladle.report.figures import Chart, Confusion, Figure, Series, Sheet, Table, roc_chart
from ladle.report.interpolation import interpolations
from ladle.report.sheet import contact_sheet, draw, pictures, save_png, sheets, side_by_side
from ladle.report.summary import Summary
