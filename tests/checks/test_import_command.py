"""`farm import` and `farm recheck`, mostly from inside this process."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from farm.checks import rulings
from farm.cli.app import build_app
from farm.importing import saving
from farm.importing.labels import Labels
from farm.kinds.benchmark import bandwidth
from farm.model.device import Device
from farm.model.errors import UserError
from farm.model.ids import read_id
from farm.store import devices, tasks
from tests.checks.judging import MNN_HEADER, mnn_row, phone
from tests.engines.llama_cpp_samples import timings
from tests.jobs import codes, workbench  # noqa: F401

SWEEP = MNN_HEADER + mnn_row(200, 30) + mnn_row(200, 900, prompt=256)
ALONE = MNN_HEADER + mnn_row(900, 400)


@pytest.fixture
def bench(workbench):  # noqa: F811
    for name, text in {"sweep.txt": SWEEP, "alone.txt": ALONE}.items():
        (workbench.folder / name).write_text(text, encoding="utf-8")
    return workbench


def farm(*arguments, status=0):
    done = CliRunner().invoke(build_app(arguments), arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def results(*arguments, status=0):
    return json.loads(farm("import", *arguments, "--json", status=status).stdout)["results"]


def test_a_log_is_judged_as_a_whole_and_printed_as_the_fixed_object(bench):
    printed = bench.json("import", "sweep.txt", status=1)
    honest, false = printed["results"]
    assert (printed["schema"], printed["run"], false["source"]) == (1, "r1", "sweep.txt:3")
    assert (honest["verdict"], false["verdict"], false["engine"]) == ("ok", "implausible", "mnn")
    valid = {name: metric["valid"] for name, metric in false["metrics"].items()}
    assert valid == {"prefill_tps": True, "decode_tps": False, "ttft_ms": True}
    assert json.loads(farm("results", "r1", "--json").stdout)["results"] == printed["results"]
    assert "contradicts-sweep" in farm("import", "sweep.txt", "--fail-on", "failed").stdout


def test_a_log_is_stored_once_alone_among_others_or_renamed(bench):
    first = results("alone.txt")
    (bench.folder / "copy.txt").write_bytes((bench.folder / "alone.txt").read_bytes())
    again = results("copy.txt", "sweep.txt", "alone.txt", status=1)
    assert (again[:1], len(again)) == (first, 3)
    assert [run.tasks for run in bench.farm.runs()] == [2, 1]


def test_other_options_replace_the_earlier_import(bench):
    results("alone.txt")
    said = farm("import", "alone.txt", "--soc", "SM8750", status=1)
    assert "in place of r1" in said.stderr
    assert [(run.id, run.verdicts) for run in bench.farm.runs()] == [("r2", {"implausible": 1})]


def test_an_unknown_soc_is_said_to_be_unknown(bench):
    assert "'SM1234' is not known" in farm("import", "alone.txt", "--soc", "SM1234").stderr


def test_a_named_device_brings_its_soc_and_the_inventorys_bandwidth(bench):
    with bench.farm.database.write() as tx:
        devices.register(tx, "hen", Device(transport="adb", serial="1"))
        devices.save_probe(tx, "hen", phone(model="Hen 13"))
    (slow,) = results("alone.txt", "--device", "hen", status=1)
    assert (slow["device"], slow["device_facts"]["model"]) == ("hen", "Hen 13")
    bench.inventory.write_text("devices: {hen: {transport: adb, serial: '1', memory_bandwidth: 500}}")
    assert results("alone.txt", "--device", "hen")[0]["verdict"] == "ok"


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("npu-q8_0.txt", (), ["q8_0", "f16"]),
        ("npu-q8_0.txt", ("--set", "quantization=Q4_0"), ["q4_0", "q4_0"]),
        ("f16-vs-q8_0.txt", (), [None, "f16"]),
    ],
)
def test_set_wins_over_the_log_and_the_log_over_its_name(bench, name, options, expected):
    (bench.folder / name).write_text(f"# hen-7B\n{timings()}\n# goose-1B-F16\n{timings()}")
    done = farm("import", name, *options, "--json")
    assert [each["quantization"] for each in json.loads(done.stdout)["results"]] == expected
    assert ("--set quantization=q8_0" in done.stderr) == (expected[0] == "q8_0")


def test_set_gives_the_model_and_typed_parameters(bench):
    (found,) = results(
        "alone.txt", "--set", "model=hen", "--set", "repeats=3", "--set", "backend=npu", "--set", "kv=true"
    )
    assert (found["model"], found["params"]["repeats"], found["verdict"]) == ("hen", 3, "degraded")


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (("--set", "quantisation=q4_0"), "Did you mean 'quantization'"),
        (("--set", "threads=many"), "valid integer"),
        (("--set", "soc=SM8750"), "--soc SM8750"),
        (("--engine", "hen"), "Choose from"),
    ],
)
def test_a_bad_option_names_its_fix(bench, options, hint):
    with pytest.raises(UserError, match=hint):
        farm("import", "alone.txt", *options)


@pytest.mark.parametrize(
    "content", [b"", b"a shopping list\n", bytes(range(32)) * 9, b"made 31.5 tokens/s\n", None]
)
def test_a_log_with_nothing_to_read_is_exit_2_and_costs_the_others_nothing(bench, content):
    if content is not None:
        (bench.folder / "bad.txt").write_bytes(content)
    done = farm("import", "bad.txt", "alone.txt", status=2)
    assert "bad.txt: " in done.stderr
    assert [run.name for run in bench.farm.runs()] == ["alone.txt"]


def test_every_unread_block_is_reported_each_time(bench):
    (bench.folder / "mixed.txt").write_text(f"# a-1B\n{timings()}\n# b-1B\nspeed: 31.5 tokens/s\n")
    for _ in range(2):
        assert "mixed.txt:6: not read" in farm("import", "mixed.txt").stderr


@pytest.mark.parametrize("cleans_up", [True, False])
def test_an_import_that_is_stopped_half_way_does_not_block_the_next(bench, monkeypatch, cleans_up):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(saving, "revise_run", stop)
        if not cleans_up:
            patch.setattr(saving._Draft, "discard", lambda *_: None)
        farm("import", "sweep.txt", status=130)
    monkeypatch.setattr("farm.store.workers.SILENCE", 0)
    assert [run.state for run in bench.farm.runs()] == ["interrupted"] * (not cleans_up)
    assert len(results("sweep.txt", status=1)) == 2
    assert [(run.state, run.tasks) for run in bench.farm.runs()] == [("done", 2)]


def test_two_imports_of_one_log_at_once_store_it_once(bench, monkeypatch):
    path, database = bench.folder / "sweep.txt", bench.farm.database
    path.write_text(SWEEP + "\n# b-1B\nspeed: 31.5 tokens/s\n", encoding="utf-8")
    monkeypatch.setattr(saving, "_BATCH_RESULTS", 1)
    rivals = []
    overtaken = saving.import_log(
        database, path, Labels(), lambda _: rivals.append(saving.import_log(database, path, Labels(), print))
    )
    assert rivals == [replace(overtaken, is_new=True)]
    assert [run.verdicts for run in bench.farm.runs()] == [{"implausible": 1, "ok": 1}]


def test_a_recheck_with_the_same_checks_changes_nothing(bench):
    before = results("sweep.txt", status=1)
    after = json.loads(farm("recheck", "r1", "--json", status=1).stdout)
    assert (after["changes"], after["results"]) == ([], before)


def test_a_recheck_applies_better_checks_and_prints_what_changed(bench, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bandwidth, "decode_exceeds_bandwidth", lambda case: ())
        results("alone.txt", "--soc", "SM8750")
    assert farm("recheck", status=1).stdout == "t1  ok -> implausible  +exceeds-bandwidth  metrics changed\n"
    assert bench.farm.run("r1").verdicts == {"implausible": 1}


def test_a_recheck_of_a_live_run_leaves_what_the_scheduler_ruled(bench):
    measured, ruled = bench.run(bench.job(benchmark={"point": [1, 2]}))
    with bench.farm.database.write() as tx:
        tasks.end(tx, read_id("task", ruled.task), rulings.model_is_wrong(1), ruled=True)
    assert farm("recheck", "last", status=1).stdout == ""
    assert list(map(codes, bench.farm.results("last"))) == [codes(measured), {"model-wrong"}]


def test_postgresql_imports_replaces_and_rechecks_alike(bench, postgres):
    bench.set({"FARM_DATABASE_URL": postgres.create_database()})
    assert [each["verdict"] for each in results("sweep.txt", status=1)] == ["ok", "implausible"]
    results("sweep.txt", "--soc", "SM8750", status=1)
    assert farm("recheck", status=1).stdout == ""
    assert [(run.id, run.tasks) for run in bench.farm.runs()] == [("r2", 2)]
