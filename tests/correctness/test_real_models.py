"""Real llama.cpp and SmolLM2, under a job that names only a reference and a tokenizer.

bench/damage.py tries every damage on every quantization.
"""

import filecmp

import pytest

from farm.artifacts.resolver import Resolver
from farm.kinds.correctness.planning import model_files
from farm.kinds.correctness.planning.reference import HostRunner
from farm.kinds.correctness.planning.tokenizer import HubTokenizer
from farm.kinds.correctness.planning.weights import other_weights
from farm.model.prompts import PlannedPrompt
from tests.correctness.jobs import messages, reference_job, run_job, stages
from tests.damage import DAMAGES
from tests.gguf_editing import Weights, layout_of, patch_copy

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def judged(tmp_path, llama_bin, smollm_f16, smollm_hf):
    def judge(model, **params):
        given = {"reference": smollm_f16, "tokenizer": smollm_hf, "max_tokens": 4} | params
        job = reference_job(llama_bin.parent, {"m": model}, **given)
        results, warnings = run_job(tmp_path, job)
        return results["m"], warnings

    return judge


@pytest.fixture
def damaged(request, tmp_path):
    def damage(name, quantization):
        DAMAGES[name](request.getfixturevalue(f"smollm_{quantization}"), tmp_path / "damaged.gguf")
        return tmp_path / "damaged.gguf"

    yield damage
    (tmp_path / "damaged.gguf").unlink(missing_ok=True)


@pytest.mark.parametrize("quantization", ["f16", "q8_0", "q4_0"])
def test_an_intact_model_passes_every_check(request, judged, quantization):
    result, warnings = judged(request.getfixturevalue(f"smollm_{quantization}"))
    assert (result.verdict, warnings) == ("ok", [])
    assert set(messages(result)) == {"parity-passed", "divergence-passed", "greedy-passed"}
    assert f"is {result.value('kl_divergence'):.3g} (at most" in messages(result)["divergence-passed"]
    assert f"and {result.value('top_token_agreement'):.0%} of top" in messages(result)["divergence-passed"]


@pytest.mark.parametrize(
    ("name", "quantization", "stage", "code"),
    [
        ("rotary-layout", "q8_0", "conversion", "reference-divergence"),
        ("nan-weight", "f16", "conversion", "nan-logits"),
        ("noise-mild", "q8_0", "conversion", "reference-divergence"),
        ("template-unknown-tags", "q8_0", "tokenizer", "unknown-tag"),
        ("pre-tokenizer", "q8_0", "tokenizer", "token-mismatch"),
    ],
)
def test_a_damaged_model_is_wrong_at_its_stage(judged, damaged, name, quantization, stage, code):
    result, _ = judged(damaged(name, quantization))
    assert (result.verdict, stages(result)) == ("wrong", {stage})
    assert code in {finding.code for finding in result.findings if finding.verdict}


def test_a_reference_is_computed_once(real_resolver, llama, smollm, monkeypatch):
    model, prompt = real_resolver.as_gguf(smollm), PlannedPrompt(text="Hi", max_tokens=2)

    def computed():
        host = HostRunner(real_resolver, llama)
        return host.logits(model), host.answer(model, prompt)

    first = computed()
    monkeypatch.delattr(Resolver, "run_on_host")
    assert computed() == first


def test_a_good_file_that_is_computed_wrongly_is_the_backends_fault(judged, smollm_q8_0):
    result, _ = judged(smollm_q8_0, tokenizer=None, args=["--rope-freq-base", "1000"])
    assert (result.verdict, stages(result)) == ("wrong", {"backend"})
    assert "right on the host's CPU" in messages(result)["stage-backend"]


def test_an_old_build_that_drops_the_first_tag_is_found_out(tmp_path, old_llama_bin, smollm_q8_0, smollm_hf):
    correctness = {"tokenizer": smollm_hf, "prompts": "Hi", "max_tokens": 2, "threads": 1}
    engine = {"kind": "llama.cpp", "from": old_llama_bin.parent}
    results, _ = run_job(
        tmp_path, {"engine": engine, "models": {"m": smollm_q8_0}, "correctness": correctness}
    )
    assert results["m"].findings[0].signature == "token-mismatch: the first token is dropped"


@pytest.fixture(scope="module")
def trusted(smollm_hf):
    return HubTokenizer(smollm_hf)


@pytest.mark.parametrize(
    ("name", "proves", "said"),
    [
        ("template-unknown-tags", False, "writes <think> and </think>, which the vocabulary lacks"),
        ("template-no-system-prompt", False, "where the tokenizer's writes '<|im_start|>system"),
        ("swapped-words", True, "2 tokens of the model's vocabulary"),
        ("end-token", True, "is the plain text ','"),
        ("rope-base", True, "llama.rope.freq_base = 10000, and the reference 100000"),
    ],
)
def test_a_models_files_show_some_damage_at_submit(damaged, trusted, smollm_f16, name, proves, said):
    files = model_files.read_gguf(damaged(name, "q4_0"))
    first, *_ = [
        *model_files.tokenizer_faults(files, trusted),
        *model_files.other_settings(files, smollm_f16),
    ]
    assert first.proves == proves
    assert said in first.message


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("swapped-heads", "blk.4.attn_q.weight, 128 rows"),
        ("zeroed-tag-embeddings", "token_embd.weight, 3 rows are 100% off"),
        ("scaled-output-norm", "output_norm.weight, 1 row is 20% off"),
        ("nan-weight", "not numbers"),
    ],
)
def test_a_damaged_tensor_is_named_where_q4_0s_own_loss_could_hide_it(
    damaged, smollm_q4_0, smollm_f16, name, said
):
    (fault,) = other_weights(damaged(name, "q4_0"), twin=smollm_q4_0, reference=smollm_f16)
    assert said in fault.message


def test_weights_that_are_only_rounded_another_way_are_not_damaged(tmp_path, smollm_q4_0, smollm_f16):
    def round_again(model):
        name = "blk.4.ffn_up.weight"
        exact = Weights(layout_of(smollm_f16), smollm_f16, "r").rows(name).view("float16").astype("float32")
        model.change(name, lambda _: exact * 1.003)

    patch_copy(round_again, smollm_q4_0, model := tmp_path / "model.gguf")
    assert not filecmp.cmp(model, smollm_q4_0, shallow=False)
    assert list(other_weights(model, twin=smollm_q4_0, reference=smollm_f16)) == []
