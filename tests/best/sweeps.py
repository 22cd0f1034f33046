"""Made-up benchmarks and correctness tasks of a sweep."""

from farm.model.device import DeviceFacts
from farm.model.verdict import Metric
from tests.report.made_up import result

WORKLOAD = {"prompt_tokens": 128, "decode_tokens": 32}


def figures(metrics):
    return {name: each if isinstance(each, Metric) else Metric(mean=each) for name, each in metrics.items()}


def phone(name="phone", model="OnePlus 13", simulated=False):
    return {"device": name, "facts": DeviceFacts(platform="android", model=model, simulated=simulated)}


def bench(quant, speed, metrics=None, params=None, verdict="ok", model="m", **more):
    """`speed` is a number, a `Metric`, or None for a task that gave none."""
    metrics = figures(({} if speed is None else {"decode_tps": speed}) | (metrics or {}))
    return result(model, verdict, quant, metrics=metrics, params=WORKLOAD | (params or {}), **phone() | more)


def check(quant, kl, params=None, verdict="ok", **more):
    metrics = figures({} if kl is None else {"kl_divergence": kl})
    own = {"kind": "correctness", "metrics": metrics, "params": params or {}}
    return result("m", verdict, quant, **phone() | own | more)


def joules(mean, source):
    return {"joules_per_token": Metric(mean=mean, source=source)}


def sweep():
    """q4_0 is the fastest and the worst, and q8_0 the largest."""
    found = []
    for quant, speed, memory, kl in (
        ("q8_0", 30, 2400, 0.0013),
        ("q5_1", 20, 1800, 0.06),
        ("q4_0", 40, 1500, 0.27),
    ):
        found.append(check(quant, kl, {"threads": 2}))
        found += [
            bench(
                quant,
                Metric(mean=speed * n / 2, stdev=0.2, n=5),
                {"peak_memory_mib": memory + n},
                {"threads": n},
            )
            for n in (2, 4)
        ]
    return found
