"""Composed output and evidence, judged as a live attempt or as an imported log."""

from dataclasses import dataclass

from farm.checks.judge import judge, judge_run
from farm.importing import ImportedBlock, read_log
from farm.importing.labels import Labels
from farm.model.artifact import Inputs, ModelFacts
from farm.model.device import DeviceFacts
from farm.model.evidence import Evidence, Step, StepResult
from farm.model.observation import Measurement, Observation
from farm.model.result import JudgedTask
from farm.model.task import TaskSpec
from farm.sdk.engine import find_engine

MNN_HEADER = "| model | modelSize | backend | threads | precision | llm_demo | speed(tok/s) |\n"


def mnn_row(prefill, decode, prompt=128, threads=4, precision="Low", backend="CPU", model="tiny-MNN"):
    return (
        f"| {model} | 900.00 MiB | {backend} | {threads} | {precision} | prompt={prompt}<br>decode=128 "
        f"| {prefill:.2f} ± 0.10<br>{decode:.2f} ± 0.10 |\n"
    )


def phone(soc="SM8750", **more):
    return DeviceFacts(platform="android", system="android", soc=soc, **more)


def live(stdout="", stderr="", *, engine="llama.cpp", params=None, task=None, step=None, **more):
    stdout, stderr = (text.encode() if isinstance(text, str) else text for text in (stdout, stderr))
    ended = {"step": Step(name="bench", argv=()), "exit_status": 0, **(step or {})}
    spec = TaskSpec(kind="benchmark", engine=engine, engine_kind=engine, params=params or {}, **(task or {}))
    return Evidence(task=spec, steps=(StepResult(stdout=stdout, stderr=stderr, **ended),), **more)


def judged(evidence):
    return judge(evidence, find_engine(evidence.task.engine_kind))


@dataclass
class Told:
    """In place of an engine's parser, for checks of what any parser may have read."""

    observation: Observation

    def observe(self, task, steps):
        return self.observation


def judged_speeds(decode, prefill=300, *, seen=None, facts=None, **evidence):
    speeds = {"prefill_tps": prefill, "decode_tps": decode}
    figures = {
        name: each if isinstance(each, Measurement) else Measurement(each) for name, each in speeds.items()
    }
    inputs = Inputs(model_facts=facts or ModelFacts())
    return judge(live(inputs=inputs, **evidence), Told(Observation(figures, **(seen or {}))))


def judged_log(folder, text, **labels):
    """With the checks of the whole run."""
    path = folder / "run.log"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    given = Labels(**labels)
    blocks = [found for found in read_log(path, engine=given.engine) if isinstance(found, ImportedBlock)]
    every = [given.evidence(block, path.name) for block in blocks]
    tasks = [JudgedTask(key, evidence.task, None, judged(evidence)) for key, evidence in enumerate(every)]
    return list(judge_run(tasks).values())


def codes(judgement):
    return [finding.code for finding in judgement.findings]


def outcome(judgement):
    """`ok`, or the code that decided the verdict."""
    return "ok" if judgement.verdict == "ok" else judgement.findings[0].code
