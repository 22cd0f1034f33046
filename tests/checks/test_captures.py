"""Every capture of a real engine, and the logs from real hardware."""

import re

import pytest

from farm.model.device import DeviceFacts
from tests.checks.judging import codes, judged_log, outcome, phone

# By a part of the capture's name; the first that fits counts. All others are healthy, as far as speeds show.
EXPECTED = {
    "3.4.1/bench-stop-tokens-altered-kv": ["ok", "contradicts-sweep", "contradicts-sweep"],
    "first-token-kv": ["not-a-speed"],
    "early-eos-random-sampler": ["scatter"],
    "early-eos-tg-profile": ["stopped-early"],
    "one-token": ["too-few-tokens"],
    "gpu-requested|opencl": ["cpu-fallback"],
    "bench-missing-model": ["load-failed"],
    "missing-prompt-file": ["incomplete-output"],
    "truncated|missing-tensor": ["corrupt-model"],
    "missing-|malformed-config": ["missing-model"],
    "unknown-flag|unknown-device|pg-not-a-number": ["refused-flag"],
    "out-of-memory": ["out-of-memory"],
    "unknown-arch": ["unsupported-model"],
    "unknown-pretokenizer": ["unsupported-tokenizer"],
    "demo-weight-tail-cut": ["repeating-output"],
    "dynamic-option-broken": ["unknown-failure"] * 2,
}
NO_BENCHMARK = re.compile("tokenize-|/version|3.4.1/bench-missing-weight")


def field_log(shared, name):
    return (shared / "field-logs" / f"{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("streams", [("cmd", "stderr", "stdout"), ("cmd", "stdout", "stderr")])
def test_every_capture_gets_its_verdict_and_no_healthy_one_is_flagged(shared, tmp_path, streams):
    wrong, folders = {}, sorted((shared / "captures").glob("*/*"))
    assert len(folders) > 90
    for folder in folders:
        name = f"{folder.parent.name}/{folder.name}"
        if not NO_BENCHMARK.search(name):
            text = b"".join((folder / stream).read_bytes() for stream in streams)
            found = list(map(outcome, judged_log(tmp_path, text, facts=phone())))
            expected = next((each for part, each in EXPECTED.items() if re.search(part, name)), None)
            if found != (expected or ["ok"] * max(1, len(found))):
                wrong[name] = found
    assert wrong == {}


@pytest.mark.parametrize(("facts", "code"), [(None, "contradicts-sweep"), (phone(), "exceeds-bandwidth")])
def test_gemmas_twelve_false_decode_speeds_are_found_and_their_prefill_stands(shared, tmp_path, facts, code):
    results = judged_log(tmp_path, field_log(shared, "mnn-gemma-oneplus13"), facts=facts)
    false = [each for each in results if each.metrics["decode_tps"].mean > 284]
    assert (len(results), len(false)) == (16, 12)
    assert all(outcome(each) == (code if each in false else "ok") for each in results)
    assert all("early end of generation" in each.findings[0].message for each in false)
    assert all(each.metrics["prefill_tps"].valid and not each.metrics["decode_tps"].valid for each in false)
    assert any("fell from 295 to 193" in finding.message for finding in results[12].findings)


@pytest.mark.parametrize("facts", [None, phone()])
def test_no_row_of_the_pasted_table_is_flagged(shared, tmp_path, facts):
    results = judged_log(tmp_path, field_log(shared, "mnn-gemma-pasted-table"), facts=facts)
    assert list(map(codes, results)) == [[]] * 4


@pytest.mark.parametrize(("name", "count", "failed"), [("fp16", 52, 13), ("q4_0", 52, 11), ("q8_0", 52, 15)])
def test_every_block_of_the_ascend_logs_is_judged_by_its_splits_or_its_error(
    shared, tmp_path, name, count, failed
):
    text = field_log(shared, f"cann-{name}")
    results = judged_log(tmp_path, text, facts=DeviceFacts(platform="ascend", soc="Ascend910B"))
    found = list(map(outcome, results))
    assert (len(results), sum(each.verdict == "failed" for each in results)) == (count, failed)
    assert not {"unknown-failure", "incomplete-output", "assertion"} & set(found)
    flagged = [f.message.split()[0] for each in results for f in each.findings if f.code == "graph-splits"]
    timed = re.findall(r"graph splits = (\d+)\s+llama_print_timings", text)
    assert flagged == [splits for splits in timed if int(splits) > 6]
    assert "134" in flagged
    implausible = [codes(each) for each in results if each.verdict == "implausible"]
    assert ["too-few-tokens" in each for each in implausible] == [True] * (name != "fp16")
