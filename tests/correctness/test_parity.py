import pytest

from farm.model.prompts import CorrectnessPlan, FileFault, Token
from tests.correctness.cases import answer, check, faults, prompt, referenced, seen

PIECES = {0: "!", 1: "<|im_start|>", 2: "user", 3: " ", 4: "  ", 5: "7", 6: "<", 7: "think", 8: ">"}
RIGHT = (1, 2, 4, 5, 2, 2)
THINK = Token(id=0, piece="<think>")


def compared(got, right=(RIGHT,)):
    plan = CorrectnessPlan(prompts=(prompt(ids=right),), has_tokenizer=True, pieces=PIECES)
    return check(plan, seen(got))


def tokens(*ids):
    return tuple(Token(id=each) for each in ids)


def test_equal_ids_pass():
    findings = compared(answer(ids=RIGHT))
    assert (faults(findings), "parity-passed" in findings) == ([], True)


def test_the_first_difference_is_shown_with_the_pieces_on_both_sides():
    findings = compared(answer(ids=(1, 2, 3, 3, 5, 2, 2)))
    message = findings["token-mismatch"].message
    assert "position 2: the engine has 3 ' ', 3 ' ', 5 '7'" in message
    assert "the tokenizer has 4 '  ', 5 '7'" in message
    assert "stage-tokenizer" in findings


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        (RIGHT[1:], "first token is dropped"),
        ((0, *RIGHT), "start token is added"),
        (RIGHT[:-1], "every prompt"),
    ],
)
def test_usual_mismatches_are_told_apart_by_their_signature(ids, cause):
    assert cause in compared(answer(ids=ids))["token-mismatch"].signature


def test_a_tag_that_was_spelt_out_is_named_with_its_position_and_ids():
    message = compared(answer(ids=(*RIGHT, 6, 7, 8)))["unknown-tag"].message
    assert "lacks <think>" in message
    assert "at position 6 became the ids 6 '<', 7 'think', 8 '>'" in message


def test_a_tag_that_the_tokenizer_spells_out_too_is_not_blamed():
    assert faults(compared(answer(ids=(6, 7, 8, 3)), right=((6, 7, 8, 4),))) == ["token-mismatch"]


@pytest.mark.parametrize(
    "shown",
    [
        {"ids": (0, 2, 4, 5, 2, 2, 0, 3)},
        {"prompt_ends": (tokens(0, 2), tokens(2, 0, 3)), "prompt_token_count": 8},
        {"prompt_token_count": 8, "unknown_positions": (6,)},
    ],
)
def test_an_unknown_tag_is_placed_however_little_the_engine_shows(shown):
    findings = compared(answer(unknown_tokens=(THINK,), **shown), right=((0, *RIGHT[1:]),))
    assert "at position 6" in findings["unknown-tag"].message
    assert "became id 0" in findings["unknown-tag"].message
    assert findings["unknown-tag"].signature == "unknown-tag: <think>"


def test_the_engines_own_warning_convicts_without_a_tokenizer():
    findings = check(CorrectnessPlan(prompts=(prompt(),)), seen(answer(unknown_tokens=(THINK,))))
    assert faults(findings) == ["unknown-tag"]


@pytest.mark.parametrize(
    ("shown", "code"),
    [
        ({}, "parity-not-run"),
        ({"prompt_token_count": 6}, "parity-partial"),
        ({"prompt_token_count": 6, "prompt_ends": (tokens(1, 2), tokens(2, 2))}, "parity-partial"),
        ({"prompt_token_count": 6, "prompt_ends": (tokens(1, 2), tokens(2, 5))}, "token-mismatch"),
        ({"prompt_token_count": 7}, "token-mismatch"),
    ],
)
def test_ids_that_the_engine_hides_never_pass(shown, code):
    findings = compared(answer(**shown))
    assert code in findings
    assert "parity-passed" not in findings


def test_a_template_may_have_thinking_on_or_off():
    assert "parity-passed" in compared(answer(ids=(*RIGHT, 7)), right=(RIGHT, (*RIGHT, 7)))


@pytest.mark.parametrize(
    ("ids", "found"), [((1, 5, 5, 5, 2), []), ((1, 4, 2), []), ((1, 5, 5, 3), ["token-mismatch"])]
)
def test_only_the_date_may_differ(ids, found):
    assert faults(compared(answer(ids=ids), right=((1, None, None, 2),))) == found


@pytest.mark.parametrize(("ids", "blames_conversion"), [((0, *RIGHT), False), ((*RIGHT, 3), True)])
def test_only_an_added_start_token_explains_wrong_logits(ids, blames_conversion):
    plan = referenced(ids=(RIGHT,)).model_copy(update={"has_tokenizer": True})
    findings = check(plan, seen(answer(ids=ids), kl=0.05), backend="cpu")
    assert ("stage-tokenizer" in findings, "stage-conversion" in findings) == (True, blames_conversion)


def test_a_silent_id_0_is_named_from_the_models_files_and_not_taken_for_the_prompts_own():
    fault = FileFault(code="template-tag-unknown", message="", tags=("<think>", "</think>"))
    plan = CorrectnessPlan(
        prompts=(prompt(ids=((1, 5, 5, 5, 0, 2),)),), has_tokenizer=True, file_faults=(fault,)
    )
    message = check(plan, seen(answer(ids=(1, 0, 2, 0, 3, 0, 3))))["unknown-tag"].message
    assert "lacks <think>" in message
    assert "at position 3 became id 0. It also lacks </think>" in message
