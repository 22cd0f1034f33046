"""Made-up runs, written into a real store whose clock the test moves."""

from farm.checks.judge import VERSION, amended
from farm.model.artifact import Artifact, Inputs
from farm.model.device import DeviceFacts
from farm.model.evidence import Evidence
from farm.model.plan import Pool
from farm.model.task import TaskSpec
from farm.model.verdict import Finding, Judgement, Metric, Verdict
from farm.store import alerts, imports, runs
from farm.store.database import Database, open_database


def invocation(speed=50, verdict="ok", *, device="phone-a", metric="decode_tps", **more):
    more = {
        "build": "b" * 64,
        "weights": "c" * 64,
        "os": "15.1",
        "phone": "PJZ110",
        "kind": "benchmark",
    } | more
    build, model = (Artifact(digest=more.pop(k), name=k, is_file=False) for k in ("build", "weights"))
    facts = DeviceFacts(
        platform="android", model=more.pop("phone"), os=more.pop("os"), driver=more.pop("driver", None)
    )
    spec = TaskSpec(**{"engine": "llama.cpp", "engine_kind": "llama.cpp", "model": "smollm2"} | more)
    metrics = {metric: Metric(mean=speed, stdev=0.01, n=50)} if speed else {}
    findings = [] if verdict == "ok" else [Finding(code="made-up", message="", verdict=verdict)]
    judgement = amended(Judgement(verdict=Verdict.OK, metrics=metrics, version=VERSION), findings)
    return device, Evidence(task=spec, inputs=Inputs(build=build, model=model), device=facts), judgement


class Nights:
    def __init__(self, url):
        open_database(url).close()
        self.now = 1_800_000_000.0
        self.database = Database(url, clock=lambda: self.now)

    def add(self, *invocations, name="smollm", schedule="nightly"):
        self.now += 86400
        with self.database.write() as tx:
            run = runs.start(tx, name, "job.yaml", schedule=schedule)
            pool = runs.add_pool(tx, run, Pool("phones", {}))
            for device, evidence, judgement in invocations:
                imports.add_finished(tx, run, pool, device, [(evidence, judgement)])
            runs.end(tx, run)
        return f"r{run}"

    def alerts(self):
        with self.database.read() as tx:
            return alerts.newest(tx)[::-1]
