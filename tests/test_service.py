"""The seam between the command line and the store."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

import farm.cli
from farm.cli.options import open_service
from farm.model.errors import ServiceError
from farm.report.selection import Selection
from tests.jobs import FARM


def test_of_the_commands_only_serve_touches_the_store():
    folder = Path(farm.cli.__file__).parent
    texts = {path.name: path.read_text() for path in folder.rglob("*.py")}
    assert [name for name, text in texts.items() if ".database" in text] == ["web.py"]
    assert "database.read(" not in texts["web.py"]
    assert "database.write(" not in texts["web.py"]


def test_requests_print_nothing_and_return_values_that_can_leave_the_process(workbench, capfd):
    service = open_service(notify=lambda _: None)
    run = service.jobs.submit(
        service.jobs.read(workbench.job(), {}), devices=(), priority=None, refresh=False
    )
    assert len(service.reports.queue()) == 1
    ended = service.runs.wait(run)
    [result] = service.reports.results(Selection(runs=[run]))
    answers = [
        ended,
        result,
        service.reports.task(result.task),
        service.reports.matrix([run], [], "model", "device", {}),
        service.history.series(None, 10),
        service.reports.status(),
        service.devices.states(service.devices.named()),
    ]
    service.close()
    assert pickle.loads(pickle.dumps(answers)) == answers
    assert capfd.readouterr() == ("", "")


def test_the_activity_of_a_run_can_be_read_again_after_the_store_was_away(workbench, monkeypatch):
    service = open_service()
    run = workbench.farm.submit(workbench.job())
    activity = service.runs.activity(run)
    with monkeypatch.context() as patch:
        patch.setattr(service.database, "read", Mock(side_effect=ServiceError("down")))
        with pytest.raises(ServiceError):
            activity.news()
    workbench.farm.wait(run)
    events, under_way = activity.news()
    service.close()
    assert (events[-1].phase, under_way) == ("ok", [])


def test_the_list_of_commands_imports_none_of_them():
    code = "import sys, farm.cli.app as a; a.build_app(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith(("farm.cli.", "farm.service"))] == ["farm.cli.app"]


def imported_by(workbench, *arguments) -> set[str]:
    """Each module, in a real start."""
    told = workbench.cli(*arguments, PYTHONVERBOSE="1").stderr
    return set(re.findall(r"^import '([\w.]+)'", told, re.MULTILINE))


def test_a_command_imports_nothing_heavy_that_it_does_not_use(workbench):
    workbench.cli("runs")  # Making the store takes Alembic.
    unused = {"alembic", "adbutils", "celery", "cryptography", "fastapi", "fsspec", "gguf", "httpx", "numpy"}
    unused |= {"paramiko", "psycopg", "scipy", "sqlalchemy.orm", "farm.kinds.correctness"}
    unused |= {"sqlalchemy.dialects.postgresql"}
    submit = imported_by(workbench, "submit", workbench.job())
    assert ("workers.embedded" in submit, submit & unused) == (True, set())

    unused |= {"farm.checks.judge", "farm.kinds", "rich.console", "structlog", "workers"}
    assert imported_by(workbench, "results") & unused == set()

    unused |= {"farm.report.comparison", "filelock"}
    runs = imported_by(workbench, "runs")
    assert ("farm.store.runs" in runs, runs & unused) == (True, set())


def test_importing_the_models_builds_no_validator():
    code = """
import farm.store.tables, farm.model.evidence, farm.model.values as values
print(*(each.__name__ for each in values.Frozen.__subclasses__() if each.__pydantic_complete__))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_each_command_can_be_the_first_to_import_its_modules():
    """The forks in which other tests run commands have imported all, and would miss a cycle."""
    code = """
import importlib, pkgutil, sys, farm.cli
for module in list(pkgutil.iter_modules(farm.cli.__path__)):
    for name in [name for name in sys.modules if name.partition(".")[0] in ("farm", "workers")]:
        del sys.modules[name]
    importlib.import_module(f"farm.cli.{module.name}")
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_command_runs_after_an_option_of_farm_itself(workbench):
    assert "No runs yet" in workbench.cli("--inventory", workbench.inventory, "runs").stderr


@pytest.mark.parametrize(
    "asked",
    [
        {"_FARM_COMPLETE": "complete_bash", "COMP_WORDS": "farm runs --lim", "COMP_CWORD": "2"},
        {"_FARM_COMPLETE": "complete_zsh", "_TYPER_COMPLETE_ARGS": "farm runs --lim"},
    ],
    ids=["bash", "zsh"],
)
def test_a_shell_completes_the_options_of_a_command(asked):
    assert "--limit" in subprocess.check_output(FARM, env=os.environ | asked, text=True)
