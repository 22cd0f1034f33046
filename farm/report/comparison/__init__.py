"""Whether one set of results is better or worse than another."""

from farm.model.comparison import Comparison, Row, Side
from farm.report.comparison.compare import against_baseline, compare_sides
from farm.report.comparison.tables import comparison_table

__all__ = ["Comparison", "Row", "Side", "against_baseline", "compare_sides", "comparison_table"]
