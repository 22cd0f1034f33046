"""The real llama-server, on a phone and over SSH."""

import pytest
import yaml

from tests.correctness.jobs import messages
from tests.real import ROOT, SMOLLM, llama_build

SMALL = {"prompt_tokens": 32, "decode_tokens": 8, "requests": 2}


@pytest.fixture(scope="module")
def server_bin(real_cache, real_resolver):
    return real_cache.path(llama_build(real_resolver, 9222, ["llama-server"])) / "bin"


@pytest.fixture
def write(workbench, server_bin, smollm_q8_0):
    (workbench.folder / "home").mkdir()
    (workbench.folder / "home" / "cache").symlink_to(ROOT / ".cache" / "real")

    def job(serving, **keys):
        usual = {"engine": {"kind": "llama.cpp", "from": str(server_bin)}, "models": {"m": str(smollm_q8_0)}}
        keys = {
            **({} if "engines" in keys else usual),
            "thermal": {"settle": "1s"},
            **keys,
            "serving": SMALL | serving,
        }
        (workbench.folder / "job.yaml").write_text(yaml.safe_dump(keys))
        return workbench.folder / "job.yaml"

    return job


def faults(result) -> list[str]:
    """A busy test machine can really be the bottleneck."""
    return [each.code for each in result.findings if each.verdict and not each.code.endswith("-bottleneck")]


def test_a_phone_serves_two_points_from_one_start(lab, workbench, write):
    phone = lab.add_phone("phone", "no_sensors")
    workbench.use(lab)
    results = workbench.run(write({"concurrency": [1, 2], "threads": 1, "backend": "cpu"}))
    assert list(map(faults, results)) == [[], []]
    servers, loads = zip(*(workbench.attempts(each)[-1].evidence.steps for each in results), strict=True)
    assert servers[0].started == servers[1].started
    told = [each.told["usage"] for load in loads for each in load.traffic.exchanges]
    assert {(each["prompt_tokens"], each["completion_tokens"]) for each in told} == {(32, 8)}
    assert all(each.metrics["peak_memory_mib"].mean > 100 for each in results)
    assert not [line for line in phone.processes() if "llama-server" in line]


def test_the_example_checks_and_loads_it_over_ssh(lab, workbench, write, server_bin, smollm_q8_0):
    lab.add_server("atlas", npus=2)
    workbench.use(lab)
    keys = yaml.safe_load((ROOT / "jobs" / "ascend-serving.yaml").read_text())
    keys["engines"]["llama-server"]["from"] = str(server_bin)
    keys["models"]["smollm2"] |= {"from": str(smollm_q8_0), "quantize": []}
    keys["correctness"]["tokenizer"] = SMOLLM
    check, *points = workbench.run(
        write({"concurrency": [1, 2]}, **{k: keys[k] for k in keys if k != "serving"})
    )
    assert (check.verdict, "parity-partial" in messages(check)) == ("ok", True)
    assert list(map(faults, points)) == [[], []]
    assert points[0].slots == points[1].slots


def test_a_repeated_prompt_is_caught_coming_from_the_cache(workbench, write, monkeypatch):
    monkeypatch.setattr("workers.attempt.client.fresh_prompt", lambda words: " ".join(["the"] * words))
    [result] = workbench.run(write({"threads": 1}))
    assert (faults(result), result.value("ttft_ms")) == (["prompt-cached"], None)


def test_a_silent_cap_and_a_missing_accelerator_are_caught(workbench, write):
    [result] = workbench.run(
        write({"threads": 1, "backend": "gpu", "context": 256, "prompt_tokens": 250, "decode_tokens": 16})
    )
    assert faults(result) == ["answers-cut-short", "cpu-fallback"]
    assert "a limit of its own" in messages(result)["answers-cut-short"]
