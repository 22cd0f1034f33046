"""A kind of task, an engine and a transport, from outside farm."""

import re

from farm.plugin import (
    Engine,
    Finding,
    Measurement,
    Observation,
    ProgramTransport,
    Section,
    Step,
    TaskKind,
    UserError,
    Verdict,
    decode,
    metric_type,
)


class EmbeddingSection(Section):
    dimensions: int


class Embedding(TaskKind):
    section = EmbeddingSection
    metrics = (metric_type("sentences", unit="sentences/s", better="higher"),)

    def default_axes(self, given, waiting):
        return {"batch": (1,)}

    def check(self, case):
        wanted, found = case.task.section["dimensions"], case.observation.measurements["width"].mean
        if found != wanted:
            message = f"The vectors have {found:g} dimensions, not {wanted}."
            yield Finding(code="wrong-width", verdict=Verdict.WRONG, message=message)


class Embedder(Engine):
    kinds = ("embedding",)

    def parameters(self, kind, settings):
        return {"embedding": {"batch": int}}[kind]

    def steps(self, task, workspace, survey):
        program = f"{workspace.programs}/embed"
        return [
            Step(name="server", role="background", argv=(program, "serve", workspace.model)),
            Step(name="ready", role="setup", argv=(program, "wait")),
            Step(name="client", argv=(program, "ask", str(task.params["batch"]))),
            Step(name="report", role="teardown", argv=(program, "report")),
        ]

    def observe(self, task, steps):
        text = "".join(decode(step.stdout) for step in steps)
        figures = re.findall(r"^(width|sentences) (\d+)$", text, re.MULTILINE)
        found = {name: Measurement(float(value), task.count("batch") / 10) for name, value in figures}
        return Observation(found, missing=None if len(found) == 2 else "the width and the speed")


class Sandbox(ProgramTransport):
    def __init__(self, device, patience):
        super().__init__(device, patience)
        if "name" not in device.options:
            raise UserError("a sandbox needs 'options: {name: ...}'.")

    def login_argv(self):
        return ["env", "-i", "PATH=/usr/bin:/bin", f"SANDBOX={self.device.options['name']}", "sh", "-c"]
