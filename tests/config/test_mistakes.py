"""One refusal tells all of a job's mistakes, and the right name for an engine's own spelling."""

import pytest

from tests.config.test_files import JOB, refusal


@pytest.mark.parametrize(
    ("engine", "written", "meant"),
    [
        ("llama.cpp", "n_prompt", "prompt_tokens"),
        ("llama.cpp", "--N-Gen", "decode_tokens"),
        ("llama.cpp", "NGL", "gpu_layers"),
        ("llama.cpp", "n_threads", "threads"),
        ("llama.cpp", "fa", "flash_attention"),
        ("llama.cpp", "type_v", "cache_type_v"),
        ("llama.cpp", "n_ctx", "context"),
        ("llama.cpp", "repetitions", "repeats"),
        ("llama.cpp", "c", "context"),
        ("llama.cpp", "C", "cpu_mask"),
        ("mnn", "c", "precision"),
        ("mnn", "thread_num", "threads"),
        ("mnn", "dynamicOption", "dynamic_option"),
        ("mllm", "gen_len", "decode_tokens"),
        ("mllm", "n_prompt", "prompt_tokens"),
    ],
)
def test_an_engines_own_spelling_leads_to_the_parameter(engine, written, meant):
    told = refusal(JOB.replace("llama.cpp", engine).replace("threads", written))
    assert told.endswith(f"{engine} cannot express it. Did you mean '{meant}'?")


def test_a_parameter_that_the_engine_lacks_is_not_taken_for_another():
    assert "Did you mean" not in refusal(JOB.replace("llama.cpp", "mllm").replace("threads", "n_threads"))


def test_all_mistakes_come_at_once_in_the_order_of_their_lines():
    told = refusal("""\
timout: 5m
exclude: [{ngl: 1}, {prompt_tokens: 3}]
engines:
  main: {kind: llama.cpp, from: "${NO_SUCH_BUILD}", params: {fa: 1}}
  patch: {kind: mnn, from: "${NO_SUCH_BUILD}", tool: bench}
  other: {kind: llama.cpp, form: bin}
baseline: mian
models: {tiny: {from: a, quantise: q4_0}}
benchmark:
  n_prompt: 8
  threads: [1, many]
  repeats: ${NO_SUCH_COUNT}
  energy: perhaps
expect: [{failure: timeout, modle: a}]
""").splitlines()
    expected = [
        *((1, "'timeout'"), (2, "'ngl' under exclude"), (4, "NO_SUCH_BUILD is not set")),
        *((4, "'flash_attention'"), (5, "'tool'"), (6, "'from'"), (7, "'main'"), (8, "'quantize'")),
        *((10, "llama.cpp and mnn cannot"), (11, "'many'"), (12, "NO_SUCH_COUNT is not set")),
        *((13, "'energy'"), (14, "'model'")),
    ]
    assert len(told) == len(expected), told
    for text, (line, words) in zip(told, expected, strict=True):
        assert text.startswith(f"job.yaml:{line}: ")
        assert words in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("benchmark", "benchmarks"),
        ("models", "modles"),
        ("engine:", "engin:"),
        ("llama.cpp", "llamacpp"),
        ("llama.cpp", "'${NO_SUCH_KIND}'"),
        ("from: bin", "from: []"),
        ("tiny.gguf", "{form: a}"),
        ("threads", "n_threads"),
        ("llama.cpp", "command, run: 'a {threads}', metric: {}"),
    ],
)
def test_one_mistake_has_no_echo(old, new):
    assert len(refusal(JOB.replace(old, new) + "exclude: {threads: 2}").splitlines()) == 1


def test_a_faulty_metric_hides_no_parameter_and_a_faulty_key_no_missing_engine():
    command = "command, run: 'a {prompt_tokens}', metrics: {b: {pattern: '('}}"
    told = refusal(JOB.replace("llama.cpp", command).replace("threads", "n_prompt"))
    assert "regular expression" in told
    assert "Did you mean 'prompt_tokens'" in told
    assert "give either 'engine'" in refusal("timeout: soon\nmodels: {a: b}\nbenchmark:\n")
