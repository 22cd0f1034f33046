"""A simulated farm on a bad day, with long names. `python -m tests.web.troubled` fills FARM_HOME with it."""

from dataclasses import replace
from types import SimpleNamespace

from farm.checks.judge import ruling
from farm.config.settings import load_settings
from farm.engines.llama_cpp.commands import prompt_turns
from farm.model.device import Device, DeviceFacts
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.heat import Reading
from farm.model.plan import Plan, PlannedTask, Pool
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from farm.model.provenance import CiJob, Provenance
from farm.report.history.new_alerts import new_alerts
from farm.store import alerts, attempts, devices, imports, runs
from tests.checks.judging import judged
from tests.report.made_up import finding, result, store_run
from tests.web.serving import MARKUP_MODEL
from tests.web.synthetic import CAPPED, SyntheticFarm, spec

LONG = "DeepSeek-R1-Distill-Qwen2.5-1.5B-Instruct-abliterated"
SERVER = "atlas-800t-a2-rack-12-shelf-3"
ERROR = "ggml-cann.cpp:1234: GGML_ASSERT(ne00 % 32 == 0) failed"
ADVICE = (
    "adb does not list the phone 3B15AL00K5D00000, which was last seen on the third port of the powered hub "
    "behind the second shelf of the rack, together with the other phones that the nightly job uses. "
    "Check its cable, and run `adb devices`."
)
PROVENANCE = Provenance(
    submitted_by="mei.lindqvist-okonkwo",
    labels={"commit": "54f0fec1aa89" * 3, "branch": "feature/fused-attention-kernel"},
    engine_labels={"old": {"version": "b6100"}, "new": {}},
    note=f"fused kernel {MARKUP_MODEL}",
    variables={"BUILD": "/home/mei/llama.cpp/build-android-arm64-release"},
    ci=CiJob(commit="fbb18da3171e", url="https://ci.example.org/engines/llama.cpp/actions/runs/1234567890"),
    rerun_of="r1",
)


def add_nights(farm, name):
    """It gets slower with the eighth of 14, and the seventh has no number. Returns the runs."""
    nights = []
    for night in range(14):
        nights.append(farm.submit(name, [spec(LONG)], ["phone-a"], schedule=name))
        trouble = [finding("failed")] * (night == 6)
        farm.work(
            lambda *_, night=night, trouble=trouble: {"speed": 48 - 8 * (night > 6), "findings": trouble}
        )
    return nights


def add_judged(farm, name, task, steps):
    evidence = Evidence(task=task, steps=steps, device=farm.facts["phone-a"])
    with farm.database.write() as tx:
        run = runs.start(tx, name, "job.yaml")
        pool = runs.add_pool(tx, run, Pool(label="made up", members={}))
        imports.add_finished(tx, run, pool, "phone-a", [(evidence, judged(evidence))])
        runs.end(tx, run)
    return f"r{run}"


def add_crash(farm):
    """Its error lies in the middle of a long log."""
    lines = [f"load_tensors: layer {number} assigned to device CANN0" for number in range(1200)]
    log = "\n".join([*lines[:600], ERROR, *lines[600:]]).encode()
    step = StepResult(step=Step(name="benchmark", argv=("llama-bench",)), exit_status=134, stderr=log)
    return add_judged(farm, "crash", spec(LONG), [step])


def add_questions(farm):
    said = {"What is the capital of France?": "Paris, of course.", "What is 2 + 2?": f"Five {MARKUP_MODEL}"}
    prompts = [
        PlannedPrompt(text=text, contains=wanted, max_tokens=32)
        for text, wanted in zip(said, ("Paris", "four"), strict=True)
    ]
    task = spec(LONG, kind="correctness", correctness=CorrectnessPlan(prompts=prompts))
    steps = [
        StepResult(
            step=Step(name=name, argv=("llama-cli",)),
            exit_status=0,
            stdout=f"{said[prompt.text]} [end of text]\n".encode(),
        )
        for name, _, prompt in prompt_turns(task)
    ]
    return add_judged(farm, "questions", task, steps)


def add_findings(farm):
    too_fast = [
        replace(
            result(f"gemma-3-{size}b-it", "implausible", params={"prompt_tokens": tokens}),
            findings=[
                finding("implausible", "too-fast", f"Decode ran at {size * tokens} tok/s. See `farm show`.")
            ],
        )
        for size in (1, 4)
        for tokens in range(1, 13)
    ]
    lost = [
        replace(result(LONG, "lost", bits), findings=[finding("lost", "device-lost", why)])
        for bits, why in (("q8_0", "The phone rebooted."), ("f16", "The cable was pulled."))
    ]
    return store_run(farm, "gemma", [*too_fast, *lost])


def add_server(farm):
    """Each of its first two NPUs runs a task, and one is hot."""
    slots = ("npu0", "npu1", "npu2")
    facts = DeviceFacts(
        platform="ascend", model="Ascend910B3", soc="Ascend910B3", slots=slots, simulated=True
    )
    with farm.database.write() as tx:
        devices.register(
            tx, SERVER, Device(transport="ssh", platform="ascend", host="atlas", worker="rack-1")
        )
        devices.save_probe(tx, SERVER, facts)
        devices.set_health(tx, SERVER, "online")
    farm.submit("npus", [spec(LONG), spec(LONG, "f16")], [SERVER])
    cool, hot = sorted(farm.start(), key=lambda attempt: attempt.slots)
    phases = {cool.id: (("running", "chip 28.0 °C"),), hot.id: (("cooling", "chip 96.0 °C"),)}
    with farm.database.write() as tx:
        attempts.heartbeat(tx, phases)
        probed = dict.fromkeys(slots, (31, farm.now - 5))
        for npus in (probed, {"npu1": (96, farm.now)}, {"npu0": (28, farm.now)}):
            devices.save_reading(tx, SERVER, Reading(at=farm.now, chip_c=max(npus.values())[0], npus=npus))


def add_queue(farm):
    """Of its 29 waiting tasks, the last 16 are stuck: 14 on the unplugged phone, and two behind those."""
    pools = [Pool("plugged", {"phone-a": 0}), Pool("unplugged", {"phone-b": 0})]
    planned = [PlannedTask(spec(f"{LONG}-{number}"), int(number >= 14)) for number in range(28)]
    planned += [PlannedTask(spec(LONG), 0, (27,)), PlannedTask(spec(LONG, "f16"), 0, (28,))]
    with farm.database.write() as tx:
        devices.set_health(tx, "phone-b", "offline", ADVICE)
        run = runs.create(tx, Plan("sweep", "sweep.yaml", pools, planned))
    farm.start()
    return f"r{run}"


def lose(farm, attempt):
    with farm.database.write() as tx:
        attempts.expire(tx, attempt.id, ruling(finding("lost", "device-lost")))
    farm.start()


def fill(url):
    farm = SyntheticFarm(url)
    for name in ("phone-a", "phone-b"):
        farm.add_device(name)
    farm.now -= 1000
    nights = add_nights(farm, "nightly")
    with farm.database.read() as tx:
        raised = new_alerts(farm.database, runs.get(tx, nights[-1]))
    paired = farm.submit_pairs(
        "pull-request-1234-fused-attention-kernel",
        [LONG, "Qwen2.5-1.5B-Instruct"],
        ["phone-a"],
        provenance=PROVENANCE,
        job_text=f"name: {MARKUP_MODEL}\nbenchmark: {{prompt_tokens: 128}}\n",
    )
    farm.work(lambda task, _: {"speed": 44 if (task.model, task.engine) == (LONG, "new") else 48})
    retried = farm.submit("weekly", [spec(LONG)], ["phone-a"], schedule="weekly")
    farm.work(lambda _, attempt: {"findings": [CAPPED] * (attempt.number == 1)})
    with farm.database.write() as tx:
        alerts.add(tx, raised, by_run=nights[-1])
        lost = [
            alerts.NewAlert(f"s{n}", "lost", retried, f"{n} tasks lost. See `farm results`.")
            for n in range(6)
        ]
        alerts.add(tx, lost, by_run=retried)
    made = {"crash": add_crash(farm), "questions": add_questions(farm), "gemma": add_findings(farm)}
    add_server(farm)
    return SimpleNamespace(
        farm=farm, paired=f"r{paired}", retried=f"r{retried}", queue=add_queue(farm), **made
    )


if __name__ == "__main__":
    fill(load_settings().store_url)
