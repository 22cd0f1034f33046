"""Results with chosen verdicts and figures, and a store that holds them."""

import itertools

from typer.testing import CliRunner

from farm.checks.operators import tallies
from farm.cli.app import build_app
from farm.model.device import DeviceFacts
from farm.model.evidence import Evidence
from farm.model.operators import OperatorCase, OperatorReport
from farm.model.plan import Pool
from farm.model.result import Result
from farm.model.task import TaskSpec
from farm.model.verdict import Finding, Judgement, Metric, Verdict
from farm.store import imports, runs

_numbers = itertools.count(1)


def finding(verdict, code="some-cause", message="It went so.", **more):
    return Finding(code=code, message=message, verdict=verdict and Verdict(verdict), **more)


def speed(mean, *, valid=True):
    return {"decode_tps": Metric(mean=mean, n=3, valid=valid)}


def result(model="m", verdict="ok", quantization="q4_0", *, cause="some-cause", simulated=False, **more):
    fields = {
        "task": f"t{next(_numbers)}",
        "run": "r1",
        "kind": "benchmark",
        "engine": "e",
        "params": {},
        "attempts": 1,
        "device": "phone",
        "facts": DeviceFacts(platform="android", simulated=simulated),
        "findings": [] if verdict in ("ok", None) else [finding(verdict, cause)],
    }
    return Result(
        measured=more.get("kind") != "correctness",
        model=model,
        quantization=quantization,
        verdict=verdict and Verdict(verdict),
        **fields | more,
    )


def cases(operator, type_="f32", **counts):
    """Each has one row more than the last, in the order of `counts`."""
    statuses = [status for status, count in counts.items() for _ in range(count)]
    return [
        OperatorCase(
            operator, "", status, type_, rows, error=0.2 if status == "wrong" else None, limit=0.0005
        )
        for rows, status in enumerate(statuses, 1)
    ]


def piece(*every, model=None, verdict="ok", **more):
    """An `operators` task with these lists of cases, on one of several identical phones."""
    found = tallies(OperatorReport(cases=tuple(itertools.chain(*every))))
    facts = DeviceFacts(platform="android", model="OnePlus 13")
    return result(model, verdict, None, **{"kind": "operators", "operators": found, "facts": facts} | more)


def store_run(farm, name, results, version=1):
    with farm.database.write() as tx:
        run = runs.start(tx, name, "job.yaml")
        pool = runs.add_pool(tx, run, Pool(label="made up", members={}))
        for each in results:
            named = ("kind", "engine", "model", "quantization", "params", "source")
            task = TaskSpec(engine_kind="command", **{key: getattr(each, key) for key in named})
            kept = ("verdict", "findings", "metrics", "operators", "fallbacks")
            judged = Judgement(version=version, **{key: getattr(each, key) for key in kept})
            imports.add_finished(
                tx, run, pool, each.device, [(Evidence(task=task, device=each.facts), judged)]
            )
        runs.end(tx, run)
    return f"r{run}"


def farm_says(*arguments):
    """Its stdout, from inside this process. Errors are raised."""
    words = list(map(str, arguments))
    done = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
    assert done.exit_code in (0, 1), done.output
    return done.stdout_bytes.decode()
