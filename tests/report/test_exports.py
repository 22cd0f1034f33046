import csv
import io
from xml.etree import ElementTree as ET

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from farm.report.exports import CODE, csv_table, markdown_table
from farm.report.junit import results_junit
from farm.report.results_export import results_csv
from farm.report.table import Table, Toned
from tests.report.made_up import finding, result, speed

MARKUP = st.lists(st.sampled_from([*"|\\`*_[]()<>&!~$#;a \n", "<script>", "&lt;", "模型"])).map("".join)


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


@given(MARKUP, st.sampled_from(["ok", CODE]))
@example("[a](b) ![a](b) **a** _a_ `a` \\|", "ok")
@example(" ", CODE)
def test_a_markdown_cell_renders_as_its_own_text(text, tone):
    written = markdown_table(Table(("a", "b"), [[Toned(text, tone), "next"]]))
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(written)
    *_, cell, after = (token.children for token in tokens if token.type == "inline")
    assert {part.type for part in cell} <= {"text", "code_inline"}
    assert "".join(part.content for part in cell) == " ".join(text.split())
    assert after[0].content == "next"


def test_markdown_leaves_ordinary_names_readable():
    table = Table(("q4_0",), [["Qwen2.5-1_6B"], [Toned("a->b[0]", CODE)]])
    assert markdown_table(table) == "| q4_0 |\n| --- |\n| Qwen2.5-1_6B |\n| `a->b[0]` |\n"


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "-A1", "@SUM(A1)", "\t1", "\r1", " =1", "-1\n+1"])
def test_a_csv_cell_that_could_be_a_formula_stays_text(text):
    assert read_csv(csv_table(Table((text,), [[text]]))) == [[f"'{text}"]] * 2


@pytest.mark.parametrize("text", ["-3", "-0.25", "-1e-05", 'a,"b"\r\nc', "a\rb", "模型"])
def test_numbers_and_other_text_come_back_from_csv_unchanged(text):
    assert read_csv(csv_table(Table(("a",), [[text]]))) == [["a"], [text]]


def test_csv_keeps_a_false_number_out_of_the_column_of_means():
    results = [result(metrics=speed(10)), result("=m", "implausible", metrics=speed(1684, valid=False))]
    results.append(result(params={"model": -1, "kv": True}))
    good, bad, other = csv.DictReader(results_csv(results))
    assert (good["decode_tps.mean"], good["decode_tps.invalid"]) == ("10.0", "")
    assert (bad["model"], bad["decode_tps.mean"], bad["decode_tps.invalid"]) == ("'=m", "", "1684.0")
    assert (other["model"], other["params.model"], other["params.kv"]) == ("m", "-1", "true")


@given(st.binary() | st.text().map(str.encode))
@example(b"\x00\x1b[31m]]></failure>&\xef\xbf\xbf\xef\xbf\xbe\xed\xa0\x80\x0c")
def test_junit_is_well_formed_whatever_an_engine_printed(printed):
    text = printed.decode(errors="surrogateescape")
    said = finding("failed").model_copy(update={"message": text})
    failed = result(text, "failed", findings=[said], device=text, params={"p": text})
    assert len(ET.fromstring("".join(results_junit([failed])).encode()).findall("*/*/failure")) == 1


def test_junit_fails_the_tasks_that_fail_a_submit():
    verdicts = ["ok", "degraded", "failed", "wrong", "implausible", "throttled", "lost", "cancelled", None]
    results = [result(str(verdict), verdict) for verdict in verdicts]
    results.append(result("known", "failed", expected=True, run="r2"))
    first, second = ET.fromstring("".join(results_junit(results)).encode())
    assert first.attrib == {"name": "r1", "tests": "9", "failures": "3", "errors": "4", "skipped": "0"}
    assert [test[0].tag for test in first] == ["system-out"] * 2 + ["failure"] * 3 + ["error"] * 4
    assert (second.get("skipped"), second[0][0].tag) == ("1", "skipped")
