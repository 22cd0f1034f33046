"""Made-up paired runs, which the real scheduler grows round by round."""

from farm.checks.judge import VERSION, amended
from farm.model.evidence import Evidence
from farm.model.plan import PlannedTask
from farm.model.task import Pairing
from farm.model.verdict import Finding, Judgement, Metric, Verdict
from farm.store import attempts, tasks
from tests.web.synthetic import SyntheticFarm, spec

ENGINES = ("main", "patch")


def ended(*verdicts, **metrics):
    """A judgement. A verdict may be `code:verdict`, and a metric a number or a `Metric`."""
    named = (each.rpartition(":") for each in verdicts)
    findings = [Finding(code=code or "made-up", message="", verdict=verdict) for code, _, verdict in named]
    figures = {
        name: each if isinstance(each, Metric) else Metric(mean=each) for name, each in metrics.items()
    }
    return amended(Judgement(verdict=Verdict.OK, metrics=figures, version=VERSION), findings)


class Pairs(SyntheticFarm):
    def run(self, benchmark=None, correctness=None, *, schedule=None, rounds=12, own=None, **more):
        """`benchmark(engine, round)` and `correctness(engine)` give judgements. `own`: params by engine."""
        checks = [
            PlannedTask(spec("m", engine=each, kind="correctness", **more), 0)
            for each in ENGINES * bool(correctness)
        ]
        checks = [
            PlannedTask(each.spec.model_copy(update={"params": (own or {}).get(each.spec.engine, {})}), 0)
            for each in checks
        ]
        first_round = [
            PlannedTask(
                spec("m", engine=each, round=1, **more),
                0,
                (index,) * bool(checks) + (len(checks),) * index,
                0,
            )
            for index, each in enumerate(ENGINES * bool(benchmark))
        ]
        pairing = Pairing(rounds=rounds)
        run = self.submit("pr", checks + first_round, ["phone-a"], schedule, baseline="main", pairing=pairing)
        self.finish(
            lambda task: benchmark(task.engine, task.round) if task.round else correctness(task.engine)
        )
        return f"r{run}"

    def finish(self, judge):
        while started := self.start():
            with self.database.write() as tx:
                for attempt in started:
                    task = tasks.get(tx, attempt.task_id).spec
                    evidence = Evidence(task=task, device=self.facts[attempt.device])
                    attempts.deliver(tx, attempt.id, evidence, judge(task))


def steady(main, patch):
    """Each side's metrics, the same in every round."""
    return lambda engine, _: ended(**(patch if engine == "patch" else main))


def only_patch(*verdicts):
    return lambda engine: ended(*verdicts * (engine == "patch"))


SAME = steady({"decode_tps": 50}, {"decode_tps": 50})
SLOWER = steady({"decode_tps": 50}, {"decode_tps": 40})
