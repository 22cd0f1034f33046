"""The templates, in which every value is text."""

import re
import time
from functools import cache, partial
from importlib.resources import files

import jinja2
from markupsafe import Markup

from farm.model.values import format_size
from farm.report import wording
from farm.report.comparison.context import builds_line, correctness_line
from farm.report.comparison.tables import describe_row, footnotes
from farm.report.history import wording as history_wording
from farm.report.matrix import layout as matrix_layout
from farm.report.operators import layout as operator_layout
from farm.report.results import SIMULATED, common_ground, results_table, verdict_cell
from farm.report.table import printable
from farm.web.chart import across
from farm.web.comparison_layout import lay_out
from farm.web.trends_view import trend_chart

# Not the `old' way to quote, and not a fence of three.
_CODE = re.compile(r"(?<![`\w])`([^`\n]+)`(?![`\w])")


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def static_text(name: str) -> str:
    return (files("farm.web") / "static" / name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("farm.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=wording.number, across=across, with_code=_with_code)
    environment.globals.update(
        wording=wording,
        format_size=format_size,
        history_wording=history_wording,
        matrix_layout=matrix_layout,
        operator_layout=operator_layout,
        verdict_cell=verdict_cell,
        results_table=results_table,
        common_ground=common_ground,
        lay_out=lay_out,
        builds_line=builds_line,
        correctness_line=correctness_line,
        footnotes=footnotes,
        describe_row=describe_row,
        trend_chart=trend_chart,
        zip=zip,
        partial=partial,
        time_zone=partial(time.strftime, "%Z"),
        SIMULATED=SIMULATED,
    )
    return environment


def _with_code(text: str) -> Markup:
    """farm's messages put commands in backticks."""
    parts = _CODE.split(printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def _shown(value: object) -> object:
    """Escaping leaves control characters alone, and some of them reverse the text that follows."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
