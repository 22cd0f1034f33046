"""Real processes hold the memory, under the shells of a computer, a phone and a server."""

import sys
from contextlib import closing

import pytest

from farm.lab.npu_smi import PROCESS_MB
from farm.model.device import Device
from farm.model.heat import Reading
from farm.model.observation import Placement
from tests.checks.judging import judged_speeds
from tests.jobs import codes
from workers.platforms import memory
from workers.transports.protocol import connect, never

HOLD = """import os, sys, time
held = b"x" * (int(sys.argv[1]) << 20)
forks = [os.fork() or (time.sleep(2), os._exit(0)) for _ in range(int(sys.argv[2]))]
time.sleep(2)
"""


def engine(body):
    """`hold MIB FORKS` keeps so much memory for two seconds."""
    return f"""#!/bin/sh
cat >hold.py <<'END'
{HOLD}END
python=/lab/python; [ -x $python ] || python={sys.executable}
hold="$python -S hold.py"
{body}
echo "decode: 10"
"""


@pytest.fixture(params=["computer", "phone", "server"])
def bench(request, workbench):
    if request.param != "computer":
        lab = request.getfixturevalue("lab")
        lab.add_phone("phone") if request.param == "phone" else lab.add_server("atlas", npus=1)
        workbench.use(lab)
    return workbench


def test_peak_memory_counts_a_whole_tree_that_ends_early_and_shared_pages_once(bench):
    body = """sh -c "$hold 64 3; :" &
($hold 64 0 &)
(setsid $hold 64 0 &)
wait; sleep 1"""
    (result,) = bench.run(bench.job(engine=engine(body)))
    assert result.verdict == "ok"
    assert "memory-one-process" not in codes(result)
    assert 3 * 64 < result.value("peak_memory_mib") < 4 * 64


def test_peak_memory_leaves_out_the_neighbouring_slot_and_npu_smi_tells_the_devices(lab, workbench):
    server = lab.add_server("atlas", npus=2)
    server.set_chips("950PR")
    workbench.use(lab)
    body = "LAB_NPU_MB=$(($3 * 100)) $hold $3 0"
    job = workbench.job(engine=engine(body), benchmark={"point": [30, 130], "backend": "npu"})
    job.write_text(job.read_text().replace("- '{point}'", "- '{point}'\n  - '{backend}'"))
    for size, result in zip((30, 130), workbench.run(job), strict=True):
        assert size < result.value("peak_memory_mib") < size + 30
        # The lab takes the wrapper for a user of the NPU too.
        assert result.value("device_memory_mib") == size * 100 + PROCESS_MB
        assert "device-memory-unknown" not in codes(result)


def test_npu_smi_wins_over_the_load_log_where_the_task_ran_on_an_npu():
    seen = {"placement": Placement(accelerator_bytes=900 << 20)}
    trace = [Reading(at=0, engine_device_bytes=size) for size in (None, 1300 << 20, 200 << 20)]
    for backend, readings, size in (("npu", trace, 1300), ("npu", trace[:1], 900), ("vulkan", trace, 900)):
        judgement = judged_speeds(10, seen=seen, trace=readings, params={"backend": backend})
        assert judgement.metrics["device_memory_mib"].mean == size


@pytest.mark.parametrize(
    ("field", "mib", "seconds", "unsettled"),
    [
        ("engine_peak_bytes", (48, 108, 108, 0), 2, None),
        ("engine_peak_bytes", (1000, 1004, 1008), 2, None),
        ("engine_peak_bytes", (48, 48, 108), 2, ("peak_memory_mib",)),
        ("engine_peak_bytes", (108, 48, 108), 2, ("peak_memory_mib",)),
        ("engine_peak_bytes", (48, 48), 0.7, ("peak_memory_mib",)),
        ("engine_peak_bytes", (), 0.1, ()),
        ("engine_device_bytes", (500,) * 6 + (900,) * 6, 6, ("device_memory_mib",)),
    ],
)
def test_a_note_names_the_figures_that_had_not_settled(field, mib, seconds, unsettled):
    trace = [Reading(at=0, covers_tree=True, **{field: size << 20}) for size in mib]
    findings = judged_speeds(10, trace=trace, step={"started": 1, "seconds": seconds}).findings
    assert {each.code: each.metrics for each in findings}.get("memory-undersampled") == unsettled


def test_the_tree_is_found_after_the_pids_have_wrapped_around(tmp_path):
    script = "echo $$ >pid; sh -c 'sleep 60 & echo $PPID $$ $!; wait' & wait"
    with closing(connect(Device(transport="local"))) as transport:
        lines = transport.lines(f"cd {tmp_path}; {script}", stop=never)
        with closing(lines):
            pids = set(map(int, next(lines).split()))
            wrapped = f"begin_tree $(cat {tmp_path}/pid); seen=99999999"
            done = transport.run(f"{memory.FUNCTIONS}{wrapped}\n{memory.sample_command(f'{tmp_path}/pid')}")
    assert memory.engine_pids({"memory": done.stdout.decode()}) == pids
