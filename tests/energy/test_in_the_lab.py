"""Whole jobs on the lab's simulated sensors."""

import csv
import json
import math

import pytest

from farm.lab import Power
from farm.model.device import Device
from tests.energy.rig import ENGINE, add_to_entries, energy_job, true_joules_per_token, unknown
from tests.jobs import eventually

FIGURES = {"joules_per_token", "watts", "idle_watts"}


def off_the_charger(lab, name, **power):
    phone = lab.add_phone(name, power=Power(**power))
    phone.set_charger(False)
    return phone


def test_each_kind_of_source_is_within_a_tenth_of_the_labs_total(workbench, lab):
    off_the_charger(lab, "battery", gauge="samsung", per_ampere=1e3, discharging=1)
    lab.add_phone("rails", power=Power(rails="perfetto"))
    lab.add_phone("rapl", power=Power(rapl=True))
    meter = off_the_charger(lab, "meter").attach_meter()
    lab.add_server("npu-smi", npus=1)
    workbench.use(lab)
    add_to_entries(workbench.inventory, {"rapl": {"platform": "linux"}, "meter": {"power_meter": meter}})
    results = workbench.run(energy_job(workbench.folder, "4s"))
    assert sorted(each.device for each in results) == sorted(lab.devices)
    for result in results:
        assert (result.verdict, unknown(result)) == ("ok", None)
        assert {result.metrics[name].source for name in FIGURES} == {result.device}
        truth = true_joules_per_token(lab.devices[result.device], workbench.attempts(result)[-1].evidence)
        assert result.value("joules_per_token") == pytest.approx(truth, rel=0.1), result.device
        assert result.value("idle_watts") < result.value("watts") / 2
        assert "energy" not in result.params
    workbench.cli("recheck", "last")
    rows = csv.DictReader(workbench.cli("results", "--format", "csv").stdout.splitlines())
    assert {
        (row["device"], row["joules_per_token.source"], float(row["joules_per_token.mean"])) for row in rows
    } == {(each.device, each.device, each.value("joules_per_token")) for each in results}


def test_what_spoils_a_sensor_gives_a_note_and_no_figure(workbench, lab):
    lab.add_phone("on-a-charger")
    off_the_charger(lab, "no-power-sensor", gauge=None)
    off_the_charger(lab, "is-frozen", refresh_seconds=math.inf)
    off_the_charger(lab, "exited-with-7")
    card = lab.add_server("other-work", npus=2)
    card.set_chips("310P3")
    card.occupy(1)
    workbench.use(lab)
    broken = {"power_meter": "echo hunter$((1 + 1)); echo hunter$((1 + 1)) >&2; exit 7"}
    add_to_entries(workbench.inventory, {"other-work": {"npus": [0]}, "exited-with-7": broken})
    results = workbench.run(energy_job(workbench.folder, "2s"))
    assert len(results) == len(lab.devices)
    for result in results:
        assert result.device.replace("-", " ") in unknown(result)
        assert (result.verdict, FIGURES & set(result.metrics)) == ("ok", set())
        assert result.value("decode_tps")
        assert "hunter2" not in workbench.attempts(result)[-1].evidence.energy.model_dump_json()


def test_a_phone_that_is_lost_in_the_second_run_keeps_its_speed(workbench, lab):
    phone = off_the_charger(lab, "phone")
    workbench.use(lab)
    hangs = ENGINE.replace("phase 2 0.3", '[ "$1" = 20 ] || sleep 600')
    child = workbench.start("submit", energy_job(workbench.folder, "1s", engine=hangs), "--json")
    eventually(lambda: "sleep 600" in phone.processes())
    phone.unplug()
    (result,) = json.loads(child.communicate()[0])["results"]
    assert (result["verdict"], result["attempts"], result["metrics"]["decode_tps"]["valid"]) == (
        "ok",
        1,
        True,
    )
    assert any("cut short" in each["message"] for each in result["findings"])


def test_only_a_job_that_asks_for_energy_stores_a_word_of_it(workbench):
    (result,) = workbench.run(workbench.job())
    evidence = workbench.attempts(result)[-1].evidence
    assert (evidence.task.section, evidence.energy, unknown(result)) == ({}, None, None)
    assert "power_meter" not in Device(transport="local").model_dump()
    done = workbench.cli(
        "submit", workbench.job(benchmark={"energy": True, "energy_window": "soon"}), status=2
    )
    assert "job.yaml:" in done.stderr
    assert "not a duration" in done.stderr
