"""What a build offers, learnt from the build itself: its version number means nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from farm.engines.llama_cpp.devices import is_host
from farm.plugin import LOGITS, Step, StepResult, TaskSpec, Workspace, decode, dsp_environment, flags_in

BENCH = "llama-bench"
COMPLETION = "llama-completion"
CLI = "llama-cli"
PERPLEXITY = "llama-perplexity"
SERVER = "llama-server"
OPERATORS = "test-backend-ops"
RPC = ("-rpc", "--rpc")

_LISTED_DEVICE = re.compile(r"^ +(\S+): .*MiB", re.MULTILINE)


@dataclass(frozen=True)
class Program:
    name: str
    path: str
    help: str | None
    """None where it could not be asked. It is then taken for a current one, and shows its error when run."""

    def offers(self, flag: str) -> bool:
        return self.help is None or self.usage(flag) is not None

    def mentions(self, word: str) -> bool:
        return self.help is None or word in self.help

    @property
    def is_chat(self) -> bool:
        """Today's llama-cli, which shows no token ids, and prints a banner and the prompt with the answer."""
        return self.name == CLI and self.offers("--show-timings")

    def usage(self, flag: str) -> str | None:
        """The line of the help that describes `flag`. Others may name it, even in a program that lacks it."""
        found = re.search(rf"^ *(?:-[\w-]+,? +)*{re.escape(flag)}(?![\w-]).*", self.help or "", re.MULTILINE)
        return found[0] if found else None


@dataclass(frozen=True)
class Build:
    folder: str
    survey: Mapping[str, StepResult]

    def program(self, name: str) -> Program:
        text = self._output(f"{name}-help")
        return Program(name, f"{self.folder}/{name}", text if "--model" in text else None)

    def generator(self) -> Program:
        """llama-completion took over from llama-cli, which then became a chat program."""
        completion = self.program(COMPLETION)
        if completion.help is None and (self.program(CLI).help is not None or self.lacks(COMPLETION)):
            return self.program(CLI)
        return completion

    def accelerators(self) -> tuple[str, ...] | None:
        """Its devices other than the CPU. None where it does not list them."""
        for name in (BENCH, SERVER, COMPLETION, CLI):
            _, found, listing = self._output(f"{name}-devices").partition("Available devices:")
            # A listing that ended in a crash may lack any device.
            if found and not self.survey[f"{name}-devices"].exit_status:
                return tuple(device for device in _LISTED_DEVICE.findall(listing) if not is_host(device))
        return None

    def lacks(self, name: str) -> bool:
        absent = re.compile(rf"{name}'?: (?:No such file|(?:inaccessible or |command )?not found)")
        return bool(absent.search(self._output(f"{name}-help")))

    def _output(self, step: str) -> str:
        result = self.survey.get(step)
        return decode(result.stdout + b"\n" + result.stderr) if result else ""


def uses_bench(task: TaskSpec) -> bool:
    """llama-bench sizes its own context, so a task that names one needs the generation program."""
    return task.kind not in ("correctness", "serving") and "context" not in task.params


def survey_steps(task: TaskSpec, workspace: Workspace) -> list[Step]:
    def ask(program: str, topic: str, *flags: str, varies: bool = False) -> Step:
        argv = (f"{workspace.programs}/{program}", *flags)
        return Step(name=f"{program}-{topic}", argv=argv, env=environment(workspace), varies=varies)

    programs = [SERVER] if task.kind == "serving" else [BENCH] if uses_bench(task) else [COMPLETION, CLI]
    steps = [ask(program, "help", "--help") for program in programs]
    if task.kind == "correctness" and LOGITS in workspace.extras:
        steps.append(ask(PERPLEXITY, "help", "--help"))
    if task.backend is not None:
        servers = [word for flag, value in flags_in(task.args) if flag in RPC for word in ("--rpc", value)]
        # llama-cli could list devices a year before llama-bench could.
        steps += [
            ask(each, "devices", *servers, "--list-devices", varies=True) for each in (programs[0], CLI)
        ]
    return steps


def environment(workspace: Workspace) -> dict[str, str]:
    return dsp_environment(workspace) if workspace.device.system == "android" else {}
