"""From a job and devices to tasks. The devices here are only records."""

from dataclasses import replace
from textwrap import dedent

import pytest

from farm.artifacts.cache import Cache
from farm.artifacts.resolver import Resolver
from farm.config.document import Document
from farm.examples import example_files
from farm.model.device import Device, DeviceFacts
from farm.model.errors import UserError
from farm.planning.job_file import read_job
from farm.planning.planner import Request, plan_job
from farm.store.devices import DeviceRecord

ENGINE = "engine: {kind: llama.cpp, from: 'device:/bin'}\n"
MODEL = "models: {tiny: 'device:/tiny-Q4_0.gguf'}\n"


def record(name, entry, facts):
    return DeviceRecord(name, entry, facts, None, "online", None, 0, 0, None, None, None, None)


def phone(name, model, soc="SM8750", tags=()):
    facts = DeviceFacts(platform="android", model=model, soc=soc)
    return record(name, Device(transport="adb", serial=name, tags=tags), facts)


SERVER = record(
    "atlas",
    Device(transport="ssh", host="atlas", platform="ascend"),
    DeviceFacts(platform="ascend", model="Atlas 800", slots=("npu0", "npu1")),
)
PHONES = [phone("a1", "A", tags=["flagship"]), phone("a2", "A"), phone("b", "B", "MT6991")]


class Records:
    def __init__(self, records):
        self.records = records

    def host(self):
        return DeviceFacts(platform="linux")

    def devices(self):
        return self.records

    def look_at(self, names):
        return [each for each in self.records if each.name in names]

    def glob(self, device, pattern):
        names = ("a/Qwen2-F16", "a/Qwen2-Q4_0", "a/Qwen2-Q5_K_M", "a/twin-F16", "b/twin-F16")
        return [f"device:/{name}.gguf" for name in names] if device.name == "atlas" else []


@pytest.fixture
def plan(tmp_path):
    def make(text, records=(*PHONES, SERVER), **request):
        file = read_job(Document.from_bytes(tmp_path / "job.yaml", dedent(text).encode()))
        resolver = Resolver(Cache(tmp_path / "cache"), print)
        request.setdefault("purpose", "schedule")
        return plan_job(file, Request(**request), Records(records), resolver, make.warnings.append)

    make.warnings = []
    return make


def members(plan):
    return [list(plan.pools[task.pool].members) for task in plan.tasks]


@pytest.mark.parametrize(
    ("once_per", "expected"),
    [
        ("model", [["a1", "a2"], ["b"], ["atlas"]]),
        ("device", [["a1"], ["a2"], ["b"], ["atlas"]]),
        ("job", [["a1", "a2", "b", "atlas"]]),
    ],
)
def test_a_task_runs_once_per_class_of_device(plan, once_per, expected):
    assert members(plan(f"{ENGINE}{MODEL}benchmark:\nonce_per: {once_per}")) == expected


def test_lists_are_axes_and_exclude_removes_cells(plan):
    made = plan(
        f"{ENGINE}{MODEL}benchmark: {{prompt_tokens: [32, 64], threads: [1, 2]}}\n"
        "exclude: [{prompt_tokens: 64, threads: 2}, {soc: 'mt*', threads: 1}]\n"
        "expect: [{failure: timeout, prompt_tokens: 64}]",
        PHONES,
    )
    cells = [
        (names[0], *task.spec.params.values()) for names, task in zip(members(made), made.tasks, strict=True)
    ]
    assert cells == [("a1", 32, 1), ("a1", 32, 2), ("a1", 64, 1), ("b", 32, 2)]
    assert [task.spec.expected_failures for task in made.tasks] == [(), (), ("timeout",), ()]
    assert made.tasks[0].spec.quantization == "q4_0"


def test_each_device_gets_the_first_source_that_is_meant_for_it(plan):
    made = plan(f"""
        once_per: job
        engine:
          kind: llama.cpp
          from:
            - {{when: {{soc: SM8750}}, from: "device:/qualcomm"}}
            - {{when: {{platform: android}}, from: "device:/generic"}}
        benchmark:
        {MODEL}""")
    [task] = made.tasks
    builds = {
        name: task.spec.inputs[i].build.device_path for name, i in made.pools[task.pool].members.items()
    }
    assert builds == {"a1": "/qualcomm", "a2": "/qualcomm", "b": "/generic"}
    assert "no source of llama.cpp is meant for atlas" in plan.warnings[0]


def test_a_glob_makes_a_model_of_each_match(plan):
    made = plan(
        f"{ENGINE}models: {{all: {{glob: 'device:/*/*.gguf', quantization: [FP16, q4_0]}}}}\nbenchmark:"
    )
    assert [(task.spec.model, task.spec.quantization) for task in made.tasks] == [
        ("Qwen2", "f16"),
        ("Qwen2", "q4_0"),
        ("device:/a/twin-F16.gguf", "f16"),
        ("device:/b/twin-F16.gguf", "f16"),
    ]


def test_a_selector_that_matches_nothing_says_which_field_ruled_out_which_device(plan):
    with pytest.raises(UserError) as caught:
        plan(f"{ENGINE}{MODEL}benchmark:\ndevices: {{tags: flagship, soc: SM8650}}")
    assert "job.yaml:4: no device can run this job" in str(caught.value)
    assert "a1: soc is SM8750, not SM8650" in str(caught.value)
    assert "a2: tags lacks 'flagship'" in str(caught.value)


def test_the_device_option_narrows_a_job_and_knows_the_nearest_name(plan):
    assert members(plan(f"{ENGINE}{MODEL}benchmark:", devices=["a2"])) == [["a2"]]
    with pytest.raises(UserError, match="Did you mean 'atlas'"):
        plan(f"{ENGINE}{MODEL}benchmark:", devices=["atlass"])


def test_a_device_that_never_answered_is_left_out_unless_each_device_counts(plan):
    unplugged = replace(phone("c", "C"), facts=None, health="offline", health_reason="not attached")
    job = f"{ENGINE}{MODEL}benchmark:\n"
    assert members(plan(job, [PHONES[0], unplugged])) == [["a1"]]
    assert plan.warnings == ["c cannot be reached: not attached"]
    assert members(plan(job + "once_per: device", [PHONES[0], unplugged])) == [["a1"], []]
    with pytest.raises(UserError, match="c: cannot be reached: not attached"):
        plan(job, [unplugged], purpose="submit")


def test_a_task_for_several_npus_goes_only_where_they_are(plan):
    assert members(plan(f"{ENGINE}{MODEL}benchmark: {{npus: 2}}")) == [["atlas"]]
    with pytest.raises(UserError, match="atlas has fewer than 4 NPUs"):
        plan(f"{ENGINE}{MODEL}benchmark: {{npus: 4}}")


def test_a_benchmark_waits_for_the_correctness_task_on_its_own_backend(plan):
    made = plan(f"{ENGINE}{MODEL}benchmark: {{backend: [cpu, npu]}}\ncorrectness: {{prompts: Hi}}", [SERVER])
    assert [(task.spec.kind, task.spec.backend, task.waits_for) for task in made.tasks] == [
        ("correctness", "cpu", ()),
        ("correctness", "npu", ()),
        ("benchmark", "cpu", (0,)),
        ("benchmark", "npu", (1,)),
    ]


def test_engines_with_a_baseline_are_chained_in_one_group_for_each_point(plan):
    made = plan(
        f"""
        engines:
          plain: {{kind: llama.cpp, from: "device:/bin"}}
          flash: {{kind: llama.cpp, from: "device:/bin", params: {{flash_attention: true}}}}
        baseline: plain
        benchmark: {{threads: [1, 2]}}
        {MODEL}""",
        [SERVER],
    )
    assert [(task.group, task.waits_for) for task in made.tasks] == [(0, ()), (0, (0,)), (2, ()), (2, (2,))]
    assert {(t.spec.engine, t.spec.params.get("flash_attention")) for t in made.tasks} == {
        ("plain", None),
        ("flash", True),
    }


@pytest.mark.parametrize("kind", ["llama.cpp", "mnn", "mllm", "command, run: a, metrics: {b: {json: c}}"])
def test_every_engine_leaves_farms_own_parameters_to_farm(plan, kind):
    job = f"engine: {{from: 'device:/bin', kind: {kind}}}\nmodels: {{m: 'device:/m'}}\n"
    [task] = plan(job + "benchmark: {npus: 2, sustained: 1m}", [SERVER]).tasks
    assert task.spec.params.items() >= {"npus": 2, "sustained": 60}.items()


@pytest.mark.parametrize(("simulated", "engines"), [(True, {"llama-server"}), (False, {"vllm", "mindie"})])
def test_the_serving_example_warns_neither_in_the_lab_nor_on_a_real_server(plan, simulated, engines):
    server = replace(SERVER, facts=SERVER.facts.model_copy(update={"simulated": simulated}))
    job = example_files()["jobs/ascend-serving.yaml"].decode()
    assert {task.spec.engine for task in plan(job, [server], purpose="dry-run").tasks} == engines
    assert plan.warnings == []


def test_patterns_that_pick_nothing_get_a_warning_with_their_line(plan):
    models = "models:\n  a: 'device:/a.gguf'\n  b: {from: 'device:/b.gguf', when: {platform: andriod}}\n"
    plan(f"{ENGINE}{models}benchmark:\nexclude: [{{model: c}}]\nexpect: [out-of-memroy, timeout]")
    assert [each.partition("job.yaml:")[2] for each in plan.warnings] == [
        "6: this excludes no task. Check its spelling.",
        "4: no device gets b. Check its `when` and `quantization`.",
        "7: 'out-of-memroy' looks like a slip for 'out-of-memory'.",
    ]


@pytest.mark.parametrize(
    ("folder", "inside"),
    [
        ("m", "sub/tiny-Q4_0.gguf"),
        ("m", "Q4_0/model.gguf"),
        ("m-Q4_0", "model.gguf"),
        ("m-F16", "m-Q4_0.gguf"),
    ],
)
def test_the_model_in_a_devices_folder_keeps_its_quantization(plan, monkeypatch, folder, inside):
    path = f"device:/{folder}/{inside}"
    monkeypatch.setattr(
        Records, "glob", lambda _, __, pattern: [path] * (pattern.count("/") == path.count("/"))
    )
    made = plan(f"{ENGINE}models: {{m: 'device:/{folder}'}}\nbenchmark:")
    assert {task.spec.quantization for task in made.tasks} == {"q4_0"}
