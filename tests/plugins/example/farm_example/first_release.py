"""An engine as the first release's manual had it written. It must keep working as it is."""

import re

from farm.plugin import (
    DECODE,
    Answer,
    Block,
    Measurement,
    NoSettings,
    Observation,
    Step,
    UserError,
    decode,
    questions,
)


class FirstRelease:
    settings = NoSettings
    model_format = None

    @property
    def sdk_version(self):
        raise FileNotFoundError("only a worker has the SDK")

    def parameters(self, kind, settings):
        return {"decode_tokens": int} if kind == "benchmark" else {}

    def programs(self, kind):
        return ()

    def survey(self, task, workspace):
        return [Step(name="version", argv=("echo", "1"))]

    def steps(self, task, workspace, survey):
        if unknown := set(task.params) - {"decode_tokens"}:
            raise UserError(f"unknown parameters: {unknown}")
        if task.kind == "benchmark":
            return [Step(name="bench", argv=("echo", f"tiny speed {task.count('decode_tokens')}"))]
        return [Step(name=each.step, argv=("echo", "It is Paris.")) for each in questions(task)]

    def observe(self, task, steps):
        if task.kind == "correctness":
            pairs = zip(questions(task), steps, strict=False)
            return Observation(answers=tuple(Answer(each.index, step.stdout) for each, step in pairs))
        found = re.search(r"tiny speed (\d+)", decode(steps[0].stdout))
        return (
            Observation({DECODE: Measurement(float(found[1]))}) if found else Observation(missing="a speed")
        )

    def recognises(self, line):
        return line.startswith("tiny speed")

    def blocks(self, lines):
        return (Block(number, text) for number, text in lines if self.recognises(text))
