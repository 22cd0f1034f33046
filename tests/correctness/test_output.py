import math

import pytest

from farm.config.job import Reference
from farm.kinds.correctness.checks.limits import bits_of
from farm.kinds.correctness.planning.limits import overridden
from farm.model.prompts import CorrectnessPlan, FileFault
from tests.correctness.cases import LOOP, PARIS, answer, check, faults, prompt, referenced, seen

FLUENT = "Bananas grow in warm countries, and ripen after they are picked."


def plain(**expected):
    return CorrectnessPlan(prompts=(prompt(**expected),))


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        ({"contains": ["paris", "France"]}, {"contains": ["Paris", "Rome"]}),
        ({"pattern": r"is \w+\.$"}, {"pattern": "^Paris"}),
        ({"exact": f" {PARIS}\n"}, {"exact": "Paris"}),
    ],
)
def test_expectations_decide(met, unmet):
    assert faults(check(plain(**met), seen())) == []
    assert faults(check(plain(**unmet), seen())) == ["unexpected-answer"]


def test_one_bad_repeat_is_enough():
    findings = check(plain(contains="Paris"), seen(answer(), answer(LOOP, cut_short=True), answer()))
    assert "1 of 3 repeats" in findings["unexpected-answer"].message
    assert "1 of 3 answers" in findings["repeating-output"].message
    assert "answers-vary" in findings


def test_a_probes_answer_means_nothing():
    assert faults(check(plain(probe=True), seen(answer("")))) == []
    assert faults(check(plain(), seen(answer("")))) == ["empty-output"]


def test_checks_that_could_not_run_say_so():
    assert set(check(plain(), seen())) == {"parity-not-run", "reference-not-run"}
    sampled = check(referenced(), seen(answer(FLUENT)), temperature=0.8)
    assert set(sampled) == {"parity-not-run", "divergence-not-run", "greedy-not-run"}


def test_the_same_divergence_is_healthy_in_q4_0_and_wrong_in_f16():
    assert faults(check(referenced("q4_0"), seen(kl=0.17, top=0.84))) == []
    assert faults(check(referenced("f16"), seen(kl=0.17, top=0.84))) == ["reference-divergence"]
    assert faults(check(referenced("f16"), seen(kl=0.001, top=0.5))) == ["reference-divergence"]
    assert faults(check(referenced("q2_k"), seen(kl=math.nan, top=0))) == ["nan-logits"]


def test_a_quantized_cache_widens_the_limits():
    assert faults(check(referenced(), seen(kl=0.1, top=0.8), cache_type_k="q4_0")) == []
    assert faults(check(referenced(), seen(kl=0.1, top=0.8), cache_type_k="f32")) == ["reference-divergence"]


@pytest.mark.parametrize(("max_kl", "kl", "top", "found"), [(0.5, 0.4, 0.6, 0), (0.001, 0.002, 1, 1)])
def test_a_job_overrides_the_limits_both_ways(max_kl, kl, top, found):
    plan = referenced()
    plan = plan.model_copy(update={"limits": overridden(plan.limits, Reference(model="m", max_kl=max_kl))})
    assert len(faults(check(plan, seen(kl=kl, top=top)))) == found


@pytest.mark.parametrize(
    ("name", "bits"),
    [("f32", 16), ("bf16", 16), ("q8_0", 8), ("iq3_xs", 3), ("w4a16", 4), ("tq1_0", 2), (None, 4)],
)
def test_a_quantization_is_known_by_its_bits(name, bits):
    assert bits_of(name) == bits


def test_a_fluent_answer_that_is_not_the_references_is_wrong():
    findings = check(referenced("q4_0"), seen(answer(FLUENT)))
    assert faults(findings) == ["reference-disagrees"]
    assert "Bananas" in findings["reference-disagrees"].message


def test_a_loop_that_a_healthy_model_has_too_is_only_noted():
    looping = seen(answer(f"{PARIS} {LOOP}", cut_short=True), kl=0)
    assert faults(check(referenced(), looping, seen(kl=0))) == ["repeating-output"]
    assert faults(check(referenced(), looping, looping)) == []
    assert "model-habit" in check(referenced(reference_answer=f"{PARIS} {LOOP}"), looping)


@pytest.mark.parametrize(
    ("control", "params", "stage"),
    [
        (seen(kl=0), {"backend": "npu"}, "stage-backend"),
        (seen(answer(FLUENT), kl=0), {"backend": "npu"}, "stage-backend"),
        (seen(kl=2), {"backend": "npu"}, "stage-conversion"),
        (seen(missing="the KL divergence"), {"backend": "npu"}, "stage-unknown"),
        (None, {"backend": "npu"}, "stage-unknown"),
        (None, {"backend": "cpu"}, "stage-conversion"),
    ],
)
def test_the_second_run_names_the_stage(control, params, stage):
    findings = check(referenced(), seen(kl=2), control, **params)
    assert [code for code in findings if code.startswith("stage-")] == [stage]


def test_an_expectation_that_the_reference_misses_too_is_not_blamed_on_the_port():
    findings = check(referenced(contains="Rome"), seen(kl=0), seen(kl=0))
    assert [code for code in findings if code.startswith("stage-")] == ["stage-expectation"]


@pytest.mark.parametrize("proves", [True, False])
def test_a_models_files_convict_only_where_they_prove_it(proves):
    fault = FileFault(code="setting-differs", message="Another rope base.", proves=proves)
    findings = check(plain().model_copy(update={"file_faults": (fault,)}), seen())
    assert (bool(findings["setting-differs"].verdict), "stage-conversion" in findings) == (proves, proves)


@pytest.mark.parametrize(("has_one_answer", "found"), [(True, ["reference-disagrees"]), (False, [])])
def test_less_agreement_is_asked_on_an_open_question(has_one_answer, found):
    plan = referenced("q4_0", has_one_answer=has_one_answer)
    assert faults(check(plan, seen(answer("The answer is not known to me.")))) == found


def test_a_fault_that_comes_and_goes_is_not_blamed_on_the_file():
    findings = check(
        referenced(), seen(answer(PARIS), answer(LOOP * 2, cut_short=True), kl=0), None, backend="cpu"
    )
    assert [code for code in findings if code.startswith("stage-")] == ["stage-backend"]


def test_a_limit_on_a_divergence_that_is_not_measured_never_makes_answers_pass():
    plan, loose = referenced(), Reference(model="m", max_kl=5)
    unrelated = seen(answer("Bananas grow in warm places, and are yellow."))
    for measures_kl, is_wrong in ((False, True), (True, False)):
        limits = overridden(plan.limits, loose, measures_kl=measures_kl)
        found = check(plan.model_copy(update={"limits": limits}), unrelated)
        assert (bool(faults(found)), "greedy-not-run" in found) == (is_wrong, not is_wrong)
