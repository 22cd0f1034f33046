"""Today's llama.cpp on the lab's accelerator, which really computes."""

import pytest
import yaml

from tests.correctness.jobs import messages, stages
from tests.jobs import codes
from tests.real import ROOT


@pytest.fixture
def job(workbench, current_llama_bin, smollm_q4_0):
    """The example, on a model that is quantized already."""
    (workbench.folder / "home").mkdir()
    (workbench.folder / "home" / "cache").symlink_to(ROOT / ".cache" / "real")

    def write(*without, correctness=None, **benchmark):
        keys = yaml.safe_load((ROOT / "jobs" / "accelerator.yaml").read_text())
        keys["engine"]["from"] = str(current_llama_bin)
        keys["models"] = {"smollm2": str(smollm_q4_0)}
        keys["benchmark"] |= {"prompt_tokens": 16, "decode_tokens": 8, "repeats": 1, **benchmark}
        keys["correctness"] |= {"backend": "RPC0", "threads": 1, **(correctness or {})}
        keys["thermal"] = {"settle": "1s"}
        path = workbench.folder / "job.yaml"
        path.write_text(yaml.safe_dump({key: keys[key] for key in keys if key not in without}))
        return path

    return write


@pytest.fixture(params=["phone", "server"])
def accelerator(request, lab, workbench, current_llama_bin):
    device = lab.add_phone("phone") if request.param == "phone" else lab.add_server("atlas", npus=1)
    workbench.use(lab)
    return lab.add_accelerator(device)


on_a_phone = pytest.mark.parametrize("accelerator", ["phone"], indirect=True)


def test_a_healthy_accelerator_is_ok_and_one_with_a_broken_kernel_is_wrong_at_the_backend(
    workbench, job, accelerator
):
    check, speed = workbench.run(job())
    assert (check.verdict, speed.verdict) == ("ok", "ok")
    assert "parity-passed" in codes(check)
    assert not {"placement-unknown", "device-memory-unknown"} & (codes(check) | codes(speed))
    assert speed.value("decode_tps") > 0
    assert speed.value("device_memory_mib") == pytest.approx(85.8, abs=0.1)

    accelerator.break_kernel("MUL_MAT", weights="q4_0")
    check, speed = workbench.run(job(correctness={"tokenizer": None}))
    assert (check.verdict, stages(check)) == ("wrong", {"backend"})
    assert "wrong on RPC0" in messages(check)["stage-backend"]
    assert codes(speed) == {"model-wrong"}


@on_a_phone
def test_a_listing_that_failed_once_does_not_send_later_runs_to_the_cpu(workbench, job, accelerator):
    accelerator.switch_off()
    [first] = workbench.run(job("correctness"))
    assert (first.verdict, first.findings[0].code) == ("failed", "device-fault")
    accelerator.switch_on()
    [second] = workbench.run(job("correctness"))
    assert second.verdict == "ok"
    assert second.value("device_memory_mib")


def test_a_device_falls_back_only_while_it_lacks_the_accelerator(lab, workbench, job):
    phone = lab.add_phone("phone")
    workbench.use(lab)
    [without] = workbench.run(job("correctness"))
    assert (without.verdict, without.findings[0].code) == ("degraded", "cpu-fallback")
    lab.add_accelerator(phone)
    assert workbench.run(job("correctness"))[0].verdict == "ok"


@on_a_phone
def test_placement_follows_what_the_job_asks_for(workbench, job, accelerator):
    on_cpu, absent = workbench.run(job("correctness", backend=["cpu", "npu"]))
    assert (on_cpu.verdict, on_cpu.value("device_memory_mib")) == ("ok", None)
    assert (absent.verdict, absent.findings[0].code) == ("degraded", "cpu-fallback")
    [split] = workbench.run(job("correctness", args=["-ot", "ffn_down=CPU"]))
    assert (split.verdict, split.findings[0].code) == ("degraded", "graph-splits")


@on_a_phone
def test_a_kernel_that_crashes_is_a_fault_of_the_device(workbench, job, accelerator):
    accelerator.break_kernel("ROPE", effect="crash")
    [result] = workbench.run(job("correctness"))
    assert (result.verdict, result.findings[0].code) == ("failed", "device-fault")


def test_a_server_named_in_the_arguments_counts_as_a_device(lab, workbench, job):
    lab.add_phone("phone")
    accelerator = lab.add_accelerator(lab.add_phone("other"))
    del lab.devices["other"]
    workbench.use(lab)
    [result] = workbench.run(job("correctness", args=["--rpc", accelerator.address]))
    assert result.verdict == "ok"
    assert result.value("device_memory_mib")


@on_a_phone
@pytest.mark.timeout(900)
def test_a_patch_is_checked_against_the_baselines_answers_and_logits(
    workbench, accelerator, current_llama_bin, llama_bin, smollm_q4_0
):
    keys = {
        "engines": {
            "main": {"kind": "llama.cpp", "from": str(llama_bin), "params": {"backend": "cpu"}},
            "patch": {"kind": "llama.cpp", "from": str(current_llama_bin), "params": {"backend": "RPC0"}},
        },
        "baseline": "main",
        "models": {"smollm2": str(smollm_q4_0)},
        "correctness": {"reference": "baseline", "threads": 1, "max_tokens": 12},
    }
    (path := workbench.folder / "job.yaml").write_text(yaml.safe_dump(keys))
    main, patch = workbench.run(path)
    assert (main.verdict, patch.verdict) == ("ok", "ok")
    assert "this build is the reference" in messages(main)["reference-not-run"]
    assert {"divergence-passed", "greedy-passed"} <= codes(patch)

    # One build has now read the logits of another. For the rest, the quicker build takes both sides.
    keys["engines"]["main"]["from"] = str(current_llama_bin)
    path.write_text(yaml.safe_dump(keys))

    # No prompt is this long, so only the logits can show it.
    accelerator.break_kernel("MUL_MAT", weights="q4_0", from_rows=100)
    _, patch = workbench.run(path)
    assert (patch.verdict, patch.findings[0].code) == ("wrong", "reference-divergence")
    assert "right on the baseline (main), and wrong on patch" in messages(patch)["stage-backend"]

    # Now the broken side is the baseline, and the patch mends it.
    accelerator.break_kernel("MUL_MAT", weights="q4_0", from_rows=100, effect="nan")
    path.write_text(yaml.safe_dump(keys | {"baseline": "patch"}))
    mending, _ = workbench.run(path)
    assert mending.verdict == "ok"
    assert "nan-logits" in messages(mending)["reference-not-run"]
