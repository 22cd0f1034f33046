"""MNN's llm_demo chooses a system prompt of its own. Its output is composed here."""

import json

import pytest

from farm.kinds.correctness.planning.prompts import PROBES
from farm.kinds.correctness.planning.tokenizer import HubTokenizer
from farm.lab import standins
from tests.correctness.jobs import messages, run_job

# It prints the count that the test leaves for each prompt.
DEMO = """#!/bin/sh
echo "prompt file is $2"
echo "The capital of France is Paris."
printf '\\n#################################\\nprompt tokens num = %s\\ndecode tokens num = 8\\n' \\
    "$(grep -q France "$2" && echo {france} || echo {probe})"
printf 'prefill speed = 90.00 tok/s\\n decode speed = 16.00 tok/s\\n'
"""


def run(folder, smollm_hf, *, system, damage=("", ""), counts):
    model = standins.gemma_model(folder)
    template = json.loads((smollm_hf / "tokenizer_config.json").read_bytes())["chat_template"]
    (model / "llm_config.json").write_text(
        json.dumps({"jinja": {"chat_template": template.replace(*damage)}})
    )
    (model / "config.json").write_text(json.dumps({"system_prompt": system} if system else {"memory": "low"}))
    (demo := folder / "build" / "llm_demo").parent.mkdir()
    demo.write_text(DEMO.format(france=counts[0], probe=counts[1]))
    job = {
        "engine": {"kind": "mnn", "from": demo.parent},
        "models": {"m": model},
        "correctness": {"prompts": "What is the capital of France?", "tokenizer": smollm_hf},
    }
    return run_job(folder, job)[0]["m"]


@pytest.fixture
def counts(smollm_hf):
    tokenizer = HubTokenizer(smollm_hf)
    return lambda system: [
        len(tokenizer.ids(text, system)[0]) for text in ("What is the capital of France?", PROBES[0])
    ]


@pytest.mark.parametrize(("system", "named"), [("", "an empty system prompt"), ("Be brief.", "'Be brief.'")])
def test_the_programs_own_system_prompt_is_a_note(tmp_path, smollm_hf, counts, system, named):
    assert (counts("")[0], counts(None)[0]) == (21, 37)
    result = run(tmp_path, smollm_hf, system=system, counts=counts(system))
    assert result.verdict == "ok"
    assert named in messages(result)["system-prompt"]


def test_a_damaged_template_stays_wrong_even_with_the_same_count(tmp_path, smollm_hf, counts):
    result = run(tmp_path, smollm_hf, system="", damage=("<|im_end|>", "<|endoftext|>"), counts=counts(""))
    assert (result.verdict, result.findings[0].code) == ("wrong", "token-mismatch")


def test_a_count_that_no_system_prompt_explains_is_wrong(tmp_path, smollm_hf, counts):
    assert run(tmp_path, smollm_hf, system="", counts=counts("Be brief.")).verdict == "wrong"
