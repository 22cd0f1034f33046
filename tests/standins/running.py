"""Runs an engine's steps on this computer, with none of a worker's staging or sampling."""

import os
import subprocess
import tempfile
from pathlib import Path

from farm.model.device import DeviceFacts
from farm.model.evidence import IMPORTED, Step, StepResult
from farm.model.prompts import CorrectnessPlan, PlannedPrompt
from farm.model.task import TaskSpec
from farm.sdk.engine import Workspace


def workspace(build="/farm/build", model="/farm/model", soc="SM8750"):
    device = DeviceFacts(platform="android", system="android", soc=soc)
    return Workspace(device, str(build), (str(build),), str(model), bool(Path(model).suffix == ".json"))


def benchmark(settings=None, args=(), **params):
    return TaskSpec(
        kind="benchmark", engine="e", engine_kind="e", settings=settings or {}, params=params, args=args
    )


def correctness(*texts, probes=(), max_tokens=32, settings=None, **params):
    prompts = [
        PlannedPrompt(text=text, max_tokens=max_tokens, probe=text in probes) for text in (*probes, *texts)
    ]
    plan = CorrectnessPlan(prompts=tuple(prompts))
    return benchmark(settings, **params).model_copy(update={"kind": "correctness", "correctness": plan})


def run_step(step):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in step.files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        done = subprocess.run(
            step.argv, cwd=folder, env=os.environ | step.env, input=step.stdin.encode(), capture_output=True
        )
    return StepResult(step=step, exit_status=done.returncode, stdout=done.stdout, stderr=done.stderr)


def plan(engine, task, place, run=run_step):
    return engine.steps(task, place, {step.name: run(step) for step in engine.survey(task, place)})


def run_task(engine, task, place, run=run_step):
    return [run(step) for step in plan(engine, task, place, run)]


def imported(engine, text):
    """Each block of a log, with what the engine reads in it."""
    step = Step(name=IMPORTED, argv=())
    return [
        (
            block,
            engine.observe(benchmark(**block.params), [StepResult(step=step, stdout=block.text.encode())]),
        )
        for block in engine.blocks(list(enumerate(text.splitlines(), 1)))
    ]
