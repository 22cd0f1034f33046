"""What lets a search pass over most of a log must never hide a line that its patterns would find."""

import importlib
import pkgutil
import re
from re import _constants as op
from re._parser import State, SubPattern, parse

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from farm.checks import failure_rules
from farm.engines import llama_cpp
from farm.engines.llama_cpp import rows, runs
from farm.engines.llama_cpp.clues import CluedPattern

REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT)
OTHER = "\0"
"""Stands for a stretch of one line whose characters the pattern leaves open."""


def spellings(items):
    """Every way to match a parsed pattern, as its fixed text. A newline stands wherever one could."""
    found = [""]
    for code, value in items:
        found = list({start + end for start in found for end in _spellings_of(code, value)})
    return found


def _spellings_of(code, value):
    if code is op.LITERAL:
        return [chr(value)]
    if code is op.BRANCH:
        return [each for branch in value[1] for each in spellings(branch)]
    if code is op.SUBPATTERN:
        return spellings(value[3])
    if code is op.ASSERT and value[0] > 0:
        return [OTHER + each + OTHER for each in spellings(value[1])]
    if code in (op.AT, op.ASSERT, op.ASSERT_NOT):
        return [""]
    if code in REPEATS:
        return ["\n" if any("\n" in each for each in spellings(value[2])) else OTHER]
    alone = re._compiler.compile(SubPattern(State(), [(code, value)]))
    return ["\n" if alone.match("\n") else OTHER]


def unclued(pattern):
    assert not pattern.compiled.flags & (re.IGNORECASE | re.DOTALL)
    every = spellings(parse(pattern.compiled.pattern))
    return [each for each in every if not any(clue in each.partition("\n")[0] for clue in pattern.clues)]


def clued_patterns():
    for module in pkgutil.walk_packages(llama_cpp.__path__, f"{llama_cpp.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            held = list(value.values()) if isinstance(value, dict) else value
            for each in held if isinstance(held, list) else [held]:
                if isinstance(each, CluedPattern):
                    yield pytest.param(each, id=name)


@pytest.mark.parametrize("pattern", list(clued_patterns()))
def test_every_match_has_a_clue_in_its_first_line(pattern):
    assert not unclued(pattern)


@pytest.mark.parametrize("pattern", ["size|bytes", "(?:size)? = 1", r"model\s+size", "[^=]+size", "si.?ze"])
def test_a_clue_that_a_match_can_lack_is_noticed(pattern):
    assert unclued(CluedPattern(pattern, clues=("size",)))


def test_every_match_of_a_failure_rule_holds_a_word_of_trouble():
    every = {
        each for rule in failure_rules.built_in_rules() for each in spellings(parse(rule.pattern.pattern))
    }
    wordless = {each for each in every if not failure_rules._TROUBLE.search(each.lower())}
    # These leave the digits of a code open, or its letter.
    assert wordless == {f"code\n50701{OTHER}", f"ret\n50701{OTHER}", f"EZ{OTHER}", f"E{OTHER}9999"}


@pytest.mark.parametrize("line", ["ret 507010", "code 507018", "EZ1002", "EH9999", "E39999"])
def test_a_bare_code_is_found(line):
    assert failure_rules.find_hits([line], ())


@pytest.mark.parametrize(
    ("harmless", "telling"),
    [("ret 123456", "ret 507033"), ("ggml_opencl: x error -7 at", "ggml_opencl: x error -4 at")],
)
def test_a_rule_that_names_a_digit_tells_lines_of_one_shape_apart(harmless, telling):
    before, after = (failure_rules.find_hits([line], ()) for line in (harmless, telling))
    assert len(after) == len(before) + 1


def test_an_error_late_in_a_long_line_is_found():
    assert failure_rules.find_hits(["x " * 600 + "GGML_ABORT"], ())


TABLE_LINES = [
    "| model | size | test | t/s |",
    "| llama 1B | 700.00 MiB | tg32 | 9.00 ± 0.10 |",
    "llama 1B\t700.00 MiB\ttg32\t9.00 +/- 0.10",
    "llama 1B  700.00 MiB  1.24 B  CPU  tg32  9.00 ± 0.10",
    "| 128 | 32 | 0 | 1.000 | 128.00 | 2.000 | 16.00 |",
    "n_gen,avg_ts,stddev_ts",
    '"32","9.0","0.1"',
    "INSERT INTO test (n_gen, avg_ts) VALUES ('32', '9.0');",
    " " * 1100 + '{"n_gen": 32, "avg_ts": 9.0}',
    '"n_gen": 32, "avg_ts": 9.0,',
    '"samples_ts": [',
    *("9.1,", "]", "[", "{", "}", "", "load_tensors: layer 1 assigned to device CPU"),
]


@given(st.lists(st.sampled_from(TABLE_LINES), max_size=12))
@example(TABLE_LINES)
@example(TABLE_LINES[::-1])
def test_no_line_of_a_table_is_passed_over(lines):
    def read():
        return list(rows.read_rows(enumerate(lines))), rows.has_header("\n".join(lines))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_may_be_of_a_table", lambda line: True)
        expected = read()
    assert read() == expected


LOAD_LINES = [
    *["load_tensors: layer 1 assigned to device CPU"] * 4,
    "load_tensors: 1 Killed",
    "load_tensors: " + " " * 1100 + "loaded meta data",
    "llama_model_loader: loaded meta data with 30 key-value pairs",
    "llama_context: n_ctx = 512",
    "llama_context: graph splits = 2",
    "common_init_result: fitting params to device memory",
    "generate: n_ctx = 512",
    "llama_perf_context_print: eval time = 50.00 ms / 31 runs",
    *("./llama-cli -m a.gguf", "GGML_ASSERT(n) failed", "Segmentation fault", *TABLE_LINES[:2]),
]


@given(st.lists(st.sampled_from(LOAD_LINES), max_size=20))
def test_routine_lines_of_a_load_change_nothing_in_how_runs_are_cut(lines):
    numbered = list(enumerate(lines))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runs, "_routine_stage", lambda line: None)
        expected = list(runs.split_runs(numbered))
    assert list(runs.split_runs(numbered)) == expected


def test_a_search_starts_at_the_line_of_the_first_clue():
    pattern = CluedPattern(r"^(\w+) (?:size|bytes)", re.MULTILINE, clues=("size", "bytes"))
    assert pattern.findall("none\nfile bytes\nmodel size") == [("file",), ("model",)]
    assert pattern.search("none") is None
