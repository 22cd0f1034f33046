"""farm's joules per token against the lab's own total, on simulated sensors: python -m bench.energy

The engine is a script that sleeps. Its loading and prefill draw two to three times as much as its decoding.
"""

import argparse
import math
import tempfile
from pathlib import Path

import pytest

from farm.lab import Lab, Power
from tests.energy.rig import add_to_entries, energy_job, true_joules_per_token, unknown
from tests.jobs import Workbench

UNPLUGGED = {
    "uA-negative-0.2s": Power(),
    "uA-positive-1s": Power(gauge="kernel", discharging=1, refresh_seconds=1),
    "mA-negative-3s": Power(gauge="samsung", per_ampere=1e3, refresh_seconds=3),
    "mA-positive-5s": Power(gauge="oplus", per_ampere=1e3, discharging=1, refresh_seconds=5),
    "throttling-3s": Power(refresh_seconds=3),
    "uA-negative-30s": Power(refresh_seconds=30),
    "tenths-of-mA": Power(per_ampere=1e4, idle_watts=0.3, load_watts=1.2),
    "frozen": Power(refresh_seconds=math.inf),
    "no-gauge": Power(gauge=None),
    "meter": Power(refresh_seconds=1),
}
PLUGGED = {
    "charging": Power(),
    "rails-dumpsys": Power(rails="dumpsys"),
    "rails-perfetto": Power(rails="perfetto", refresh_seconds=1),
    "rapl": Power(rapl=True),
}
SERVERS = {"910B3": "910B3", "310P3": "310P3", "310P3-shared": "310P3"}


def measure(names: list[str], window: str) -> list[float]:
    errors = []
    with tempfile.TemporaryDirectory() as folder, Lab() as lab, pytest.MonkeyPatch.context() as patch:
        more: dict[str, dict[str, object]] = {"rapl": {"platform": "linux"}}
        for name in names:
            if name in SERVERS:
                server = lab.add_server(name)
                server.set_chips(SERVERS[name])
                more[name] = {"npus": [0]}
                if name.endswith("shared"):
                    server.occupy(1)
                continue
            profile = "flagship" if name.startswith("throttling") else "steady"
            phone = lab.add_phone(name, profile, power=(UNPLUGGED | PLUGGED)[name])
            phone.set_charger(name in PLUGGED)
            if name == "meter":
                more[name] = {"power_meter": phone.attach_meter()}
        bench = Workbench(Path(folder), patch)
        bench.use(lab)
        add_to_entries(bench.inventory, more)
        for result in sorted(
            bench.run(energy_job(bench.folder, window)), key=lambda r: names.index(r.device)
        ):
            if (found := result.value("joules_per_token")) is None:
                print(f"{result.device:18} {unknown(result) or result.findings}")
                continue
            truth = true_joules_per_token(lab.devices[result.device], bench.attempts(result)[-1].evidence)
            errors.append(found / truth - 1)
            print(f"{result.device:18} {found:.4f} J/token, against {truth:.4f}: {errors[-1]:+.1%}")
        bench.close()
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", default="60s")
    parser.add_argument("--at-once", type=int, default=9, help="devices that run side by side")
    options, every = parser.parse_args(), [*UNPLUGGED, *PLUGGED, *SERVERS]
    batches = (every[at : at + options.at_once] for at in range(0, len(every), options.at_once))
    worst = max(abs(error) for names in batches for error in measure(names, options.window))
    print(f"The largest error is {worst:.1%}.")
    raise SystemExit(worst > 0.1)
