import pytest

from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.report.matrix import build_matrix
from farm.report.matrix.models import read_aliases
from tests.report.made_up import finding, result


def only_cell(*results):
    (cell,) = build_matrix(results).every_cell()
    return cell


def rows(*names, **options):
    return build_matrix([result(name) for name in names], **options).rows


def test_each_state_has_a_symbol_and_a_word_of_its_own():
    verdicts = ("ok", "degraded", "implausible", "wrong", "failed")
    matrix = build_matrix([result(str(at), each, "f16") for at, each in enumerate(verdicts)] + [result("0")])
    assert [row[0].text for row in matrix.cells] + [matrix.cells[1][1].text] == [
        *("✓ working", "◐ CPU fallback", "? implausible", "≠ wrong", "✗ failed", "· untested")
    ]


@pytest.mark.parametrize(
    ("verdicts", "words"),
    [
        (["ok", "failed", "degraded"], "failed (1 of 3)"),
        (["ok", "degraded"], "CPU fallback (1 of 2)"),
        (["throttled", "ok"], "working"),
        (["ok", "lost"], "working (1 of 2)"),
        (["lost"], "untested (lost)"),
        (["cancelled"], "untested (cancelled)"),
        ([None], "untested (waiting)"),
    ],
)
def test_the_worst_task_that_shows_anything_decides_its_cell(verdicts, words):
    assert only_cell(*(result(verdict=each) for each in verdicts)).words == words


def test_heat_does_not_hide_a_fallback():
    both = [finding("throttled"), finding("degraded", "graph-splits")]
    cell = only_cell(result(verdict="throttled", findings=both))
    assert (cell.words, cell.causes) == ("CPU fallback", ("graph-splits",))


def test_a_cell_says_when_nothing_shows_where_the_model_ran():
    unplaced = result(findings=[finding(None, "placement-unknown")])
    assert only_cell(unplaced).words == "working (placement unknown)"


def test_a_later_run_replaces_only_what_it_tried_again_to_an_end():
    failed = result(verdict="failed", run="r9")
    assert only_cell(result(run="r10"), failed).words == "working"
    assert only_cell(failed, result(verdict="lost", run="r10")).words == "failed"
    assert only_cell(failed, result(run="r10", params={"threads": 8})).words == "failed (1 of 2)"
    assert only_cell(failed, result(run="r10", device="other")).words == "failed (1 of 2)"
    skipped = result(verdict="wrong", run="r9", attempts=0, device=None, facts=None)
    assert only_cell(skipped, result(run="r10")).words == "working"


@pytest.mark.parametrize(
    "names",
    [
        ("MPT-7B", "mpt-7b", "mpt 7b", "mpt_7b"),
        ("Llama3-8B", "Llama-3-8B", "llama_3_8b"),
        ("stablelm-2-1_6b", "stablelm-2-1.6b"),
        ("Qwen2-1.5B", "Qwen_Qwen2-1.5B", "Qwen/Qwen2-1.5B"),
    ],
)
def test_spellings_of_one_model_share_a_row(names):
    assert len(rows(*names)) == 1


@pytest.mark.parametrize(
    "names",
    [
        ("Qwen2-1.5B", "Qwen2-15B", "Qwen2.1-5B", "Qwen-21.5B"),
        ("Llama-3-8B", "Llama-3.8B", "Llama-38B"),
        ("Yi-6b", "Yi-6b-Chat"),
        ("command-r", "command-r+"),
        ("gemma-2b", "someone/gemma-2b"),
        ("通义-7B", "百川-7B"),
    ],
)
def test_different_models_keep_their_rows(names):
    assert set(rows(*names)) == set(names)


def test_two_files_of_one_run_stay_apart_however_alike_their_names():
    two = [result("net-a", model_hash="1"), result("net_a", model_hash="2")]
    assert len(build_matrix(two).rows) == 2
    assert build_matrix(two, aliases={"net_a": "net-a"}).rows == ("net-a",)


def test_aliases_join_what_cannot_be_guessed():
    assert rows("phi", "PHI-1", "phi2", aliases={"Phi": "phi1", "phi1": "Phi 1 base"}) == (
        "Phi 1 base",
        "phi2",
    )
    assert len(rows("a", "b", aliases={"a": "b", "b": "a"})) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_aliases_file_reads_as_people_save_it(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("phi: phi1 \r\n通义: 1.10\r\n".encode(encoding))
    assert read_aliases(tmp_path / "a.yaml") == {"phi": "phi1", "通义": "1.10"}


def test_causes_that_block_come_first_and_count_cells_not_tasks():
    results = [result(name, "degraded", cause="splits") for name in "abc"]
    results += [result("d", "failed", cause="rare") for _ in range(5)]
    results += [
        result(name, "failed", findings=[finding("failed", name, signature="usual")]) for name in "ef"
    ]
    results += [result("g", "wrong", findings=[finding("wrong", "loop"), finding(None, "stage-backend")])]
    results += [result("g", "wrong", cause="model-wrong")]
    ranked = [(cause.signature, len(cause.cells)) for cause in build_matrix(results).causes]
    assert ranked == [("usual", 2), ("loop (stage: backend)", 1), ("rare", 1), ("splits", 3)]


def test_any_field_or_parameter_is_an_axis():
    facts = DeviceFacts(platform="android", soc="SM8750")
    results = [result(params={"threads": count}, facts=facts) for count in (16, 2, 4)]
    results.append(result(verdict="lost", params={"threads": 8}, attempts=0, facts=None))
    matrix = build_matrix(results, rows="SoC", columns="threads")
    assert (matrix.rows, matrix.columns) == (("SM8750",), ("2", "4", "8", "16"))
    with pytest.raises(UserError, match="Did you mean 'threads'"):
        build_matrix(results, columns="thread")


def test_quantizations_go_from_the_most_bits_to_the_fewest():
    matrix = build_matrix(result(quantization=each) for each in ("q4_0", None, "f16", "q8_0"))
    assert matrix.columns == ("f16", "q8_0", "q4_0", "(none)")


def test_changes_against_an_earlier_run_follow_a_model_across_spellings():
    before = [result("Mended-7B", "failed"), result("broke"), result("same"), result("gone")]
    before += [result("moved", "failed", cause="one")]
    now = [result("mended-7b"), result("broke", "degraded"), result("same"), result("added")]
    now += [result("moved", "failed", cause="two")]
    changes = build_matrix(now, against=before).changes
    assert {each.after.row.lower(): each.direction for each in changes} == {
        "mended-7b": "better",
        "broke": "worse",
        "gone": "not tested",
        "added": "new",
        "moved": "other cause",
    }
