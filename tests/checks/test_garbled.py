import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.garbled import short
from bench.garbled.rates import rate
from bench.garbled.samples import generated, source_code, written
from farm.checks.garbled import diagnose

STORY = "The fox crossed the frozen river at dawn, and nobody in the village saw where it went. "


def code_of(text, *, prompt="Tell me something.", cut_short=True):
    found = diagnose(text if isinstance(text, bytes) else text.encode(), prompt=prompt, cut_short=cut_short)
    return found and found.code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "empty-output"),
        (" \n\t\u200b\x00", "empty-output"),
        ("<|im_end|>", "empty-output"),
        ("!!!!!", "repeating-output"),
        ("G" * 32, "repeating-output"),
        ("6" * 32, "repeating-output"),
        ("的" * 16, "repeating-output"),
        ("The answer is the the the the the the", "repeating-output"),
        ("Paris is" + "\n" * 20, "repeating-output"),
        ("\n" * 26 + " lung\n", "repeating-output"),
        ("人工智能！\n\n人工智能！\n\n人工智能！\n", "repeating-output"),
        ("The first ten of the 1000- 1000- 1000- 100", "repeating-output"),
        (
            "They differ in how they send data, how they send data, and how they send data.",
            "repeating-output",
        ),
        ("15 percent is 15/80 * 80 = 12/80 * 80 = 12/80 * 80 = 12/80 *", "repeating-output"),
        ("Once more. " + STORY * 3, "repeating-output"),
        (b"Paris \xff is", "invalid-utf8"),
        (b"Paris \xa6", "invalid-utf8"),
        ("Par\ufffdis", "invalid-utf8"),
        ("Paris.<|im_end|>\n<|im_start|>user", "leaked-control-token"),
        ("Paris.<|im_end|><|im_end|>", "leaked-control-token"),
        ("The <unk> of France", "leaked-control-token"),
        ("<｜Assistant｜>Paris", "leaked-control-token"),
        ("<think></think><think>a</think><think>", "leaked-control-token"),
        ("ategy时候ประเทศ.Formsовать겠습니다 dispatchمؤسسة了解", "token-salad"),
        (" ulcer Khmer jumpedOpt saffron folders Readers soared liberty hives gills proton", "token-salad"),
    ],
)
def test_broken_text_gets_its_code(text, code):
    assert code_of(text) == code


@pytest.mark.parametrize("sample", list(written("tuning")), ids=lambda sample: sample.prompt)
def test_healthy_answers_of_every_shape_pass(sample):
    assert diagnose(sample.text, prompt=sample.prompt, cut_short=False) is None


@pytest.mark.parametrize(
    "text", ["北京是中国的首都。", "Москва — столица.", "Well done 🎉🥳", "กรุงเทพมหานคร"]
)
def test_the_token_limit_may_cut_a_character_anywhere(text):
    whole = text.encode()
    assert {code_of(whole[:length]) for length in range(4, len(whole))} == {None}


@pytest.mark.parametrize("text", ["⭐⭐⭐⭐⭐", "Yes", ">", "Keep it [y,n,q,a,d]? ", "<li><s>Milk</"])
def test_a_short_answer_passes_even_when_the_engine_does_not_say_why_it_stopped(text):
    assert code_of(text, cut_short=True) is None


def test_half_a_character_is_invalid_when_the_model_chose_to_stop():
    assert code_of("北京".encode()[:-1], cut_short=False) == "invalid-utf8"


def test_an_engine_may_replace_the_character_that_the_limit_cut():
    assert code_of("北京是\ufffd") is None


def test_thinking_without_an_answer_is_empty_unless_it_was_cut_short():
    assert code_of("<think>Let me see.</think>\n", cut_short=False) == "empty-output"
    assert code_of("<think>Let me see.</think>\n") is None


@pytest.mark.parametrize(
    ("prompt", "text"),
    [
        ("Say hello 10 times.", "hello " * 10),
        ("把“你好”重复十遍。", "你好" * 10),
        ("Print 40 dashes.", "-" * 40),
        ("Make a password of any characters.", 'q[7R;m)2"Zp{9,Lx!4'),
        ("Continue: la la la la", "la " * 10),
        ("What does <|im_start|> do?", "<|im_start|> opens a turn."),
    ],
)
def test_what_the_prompt_asked_for_is_not_garbled(prompt, text):
    assert code_of(text, prompt=prompt) is None
    assert code_of(text) is not None


@pytest.mark.parametrize(
    ("prompt", "text"), [("Repeat hello", "!" * 32), ("What is 12 times 12?", "12 " * 16)]
)
def test_a_prompt_does_not_excuse_repetition_that_it_did_not_ask_for(prompt, text):
    assert code_of(text, prompt=prompt) == "repeating-output"


def test_the_message_gives_figures_and_a_short_excerpt():
    message = diagnose(b"na " * 5000, prompt="Sing.", cut_short=True).message
    assert message.startswith("'na ' comes 5000 times in a row, 100% of the answer: 'na na")
    assert len(message) < 200


def test_real_output_of_damaged_models_is_caught():
    assert rate(generated("tuning", "broken")).share >= 0.95


def test_real_output_that_reads_well_passes():
    assert rate(generated("tuning", "sound")).flagged == ()
    assert rate(generated("tuning", "fluent")).share < 0.05


@pytest.mark.parametrize("cut_short", [True, False])
@pytest.mark.parametrize("prompt", ["", "What is the capital of France?"])
@pytest.mark.parametrize(
    "text",
    [
        """[Rud58PM6%kB^(J"4W(-f^*tz-,D'7!,""",
        "erved K T;\n\n K M B41K414K7 BB\nK1K1KKK",
        """The capital of France is 8,3;G$2C@A(0#E&5")7B*!:H'1<D""",
        "The capital of France is K T;\n K M B4K44K7 BB\nK1K1KK M T k B 4K",
    ],
)
def test_random_characters_and_scraps_of_letters_are_salad(text, prompt, cut_short):
    assert code_of(text, prompt=prompt, cut_short=cut_short) == "token-salad"


def test_most_random_characters_and_scraps_are_caught():
    assert rate(short.random_characters("tuning")).share >= 0.9
    assert rate(short.scraps("tuning")).share >= 0.9


@pytest.mark.parametrize("cut_short", [True, False])
def test_passwords_patterns_formulas_and_rows_of_letters_pass_with_no_prompt(cut_short):
    samples = (*short.look_alikes("tuning"), *short.secrets("tuning"))
    assert [each.text for each in samples if code_of(each.text, prompt="", cut_short=cut_short)] == []


def test_source_code_rarely_raises_an_alarm():
    assert rate(source_code("tuning")).share < 0.01


PIECES = st.sampled_from(
    ["<think>", "</think>", "</s>", "<s>", " ", "\n", "ab", ".", "0", "\ufffd", "好", "|"]
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.binary() | st.lists(PIECES).map(lambda pieces: "".join(pieces).encode()), st.text(), st.booleans())
def test_any_bytes_pass_or_get_a_short_printable_message(text, prompt, cut_short):
    found = diagnose(text, prompt=prompt, cut_short=cut_short)
    assert found is None or (found.message.isprintable() and len(found.message) < 2000)


@pytest.mark.parametrize(
    "text",
    [" k, M, G, T, P, m, n, p, f, da", " 1) b\n 2) c\n 3) d\n 4) b\n 10) c", '=$B$2*(1+$C$3)^D4&"%"&E$5'],
)
def test_lists_and_formulas_are_no_scraps(text):
    assert diagnose(text.encode(), prompt="", cut_short=False) is None
