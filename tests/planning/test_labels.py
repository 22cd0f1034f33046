"""A task's label must be true of what runs."""

import pytest
import yaml

from farm.model.device import DeviceFacts
from farm.model.errors import UserError
from farm.sdk.steps import preview_steps


def dry_run(workbench, *, engine=None, model="model.gguf", **benchmark):
    keys = {"engine": engine or {"kind": "llama.cpp", "from": "."}, "models": {"m": {"from": model}}}
    path = workbench.folder / "job.yaml"
    path.write_text(yaml.safe_dump(keys | {"benchmark": benchmark}, sort_keys=False))
    return workbench.farm.plan(workbench.farm.read(path, {}), purpose="dry-run")


MNN = {"kind": "mnn", "from": "."}
COMMAND = {"kind": "command", "run": "bench -t {threads}", "metrics": {"decode_tps": {"pattern": "(.*)"}}}


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"args": ["-fa", "0,1"]}, "'flash_attention: [0, 1]'"),
        ({"args": ["-t", "2", "--threads", "4"]}, "'threads: [2, 4]'"),
        ({"args": ["-ub", "64-256*2"]}, "'ubatch: […]'"),
        ({"args": ["--poll", "0,50"]}, "under 'engines' once for each value"),
        ({"threads": 4, "args": ["-t", 2]}, "'threads: 2'"),
        ({"threads": 4, "context": 512, "args": ["--threads", 2]}, "'threads: 2'"),
        ({"args": ["-p", 64]}, "'prompt_tokens: 64'"),
        ({"backend": "gpu", "args": ["-ngl", 20]}, "'gpu_layers: 20'"),
        ({"args": ["-m", "other.gguf"]}, "under 'models'"),
        ({"engine": MNN, "args": ["-c", "0,2"]}, "'precision: ["),
        ({"engine": MNN, "threads": 4, "args": ["--threads", 2]}, "'threads: 2'"),
        ({"engine": {"kind": "mllm", "from": "."}, "args": ["--seq_len", 9]}, "'prompt_tokens: 9'"),
        ({"engine": COMMAND, "threads": 4, "args": ["-t", 2]}, "'threads: 2'"),
    ],
)
def test_arguments_that_overrule_or_multiply_a_task_are_refused_at_their_line(workbench, keys, advice):
    with pytest.raises(UserError) as refused:
        dry_run(workbench, **keys)
    lines = (workbench.folder / "job.yaml").read_text().splitlines()
    assert f"job.yaml:{lines.index('  args:') + 1}: " in str(refused.value)
    assert advice in str(refused.value)


@pytest.mark.parametrize(
    "args", [["-t", 2], ["-fa", 1, "--no-warmup"], ["--rpc", "a:1,b:2"], ["-ts", "1/2"], ["-ngl", -1]]
)
def test_other_arguments_pass(workbench, args):
    assert dry_run(workbench, args=args).tasks[0].spec.args == tuple(map(str, args))


@pytest.mark.parametrize(
    ("conditions", "unused"),
    [
        ([{}, {}, {}], [2, 3]),
        ([{"platform": "android"}, {}], []),
        ([{"soc": "SM8*"}, {"soc": "SM8750", "tags": "new"}, {"soc": ["SM8650", "MT6991"]}, {}], [2]),
        ([{"tags": ["a", "b"]}, {"tags": "a"}, {}], []),
    ],
)
def test_sources_that_can_never_match_are_warned_of(workbench, conditions, unused):
    dry_run(workbench, model=[{"from": f"{at}.gguf", "when": when} for at, when in enumerate(conditions)])
    warned = [note for note in workbench.notes if "is never used" in note]
    assert [int(note.partition(": source ")[2][0]) for note in warned] == unused


@pytest.mark.parametrize(
    ("keys", "once"),
    [
        ({"threads": 4, "args": ["-t", 4]}, "-t"),
        ({"backend": "gpu", "args": ["-ngl", 99]}, "-ngl"),
        ({"backend": "cpu", "args": ["-ngl", 0]}, "-ngl"),
        ({"backend": "vulkan", "args": ["-dev", "Vulkan1"]}, "-dev"),
        ({"engine": MNN, "threads": 4, "args": ["-t", 4]}, "-t"),
    ],
)
def test_an_argument_that_agrees_with_the_label_is_passed_once(workbench, keys, once):
    (step,) = preview_steps(dry_run(workbench, **keys).tasks[0].spec, DeviceFacts(platform="linux"))
    assert step.argv.count(once) == 1
