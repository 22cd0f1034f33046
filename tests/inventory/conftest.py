import json
from dataclasses import dataclass

import pytest
import structlog
from typer.testing import CliRunner

from farm.cli.app import build_app
from farm.cli.inventory import prompts
from farm.lab import Lab
from farm.model.errors import FarmError
from tests.jobs import Workbench


@dataclass(frozen=True)
class Outcome:
    out: str
    err: str


class Desk(Workbench):
    """Runs `farm inventory` in this process, for a user who has no inventory and no SSH settings yet."""

    def __init__(self, folder, monkeypatch):
        super().__init__(folder, monkeypatch)
        self.inventory.unlink()
        self._app = build_app(["inventory"])
        monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
        self.set({"HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache"), "FARM_WORKER": "desk"})

    def __call__(self, *arguments, status=0, answer=None) -> Outcome:
        """With an `answer`, as if at a terminal."""
        with self._monkeypatch.context() as patch:
            if answer is not None:
                patch.setattr(prompts, "at_a_terminal", lambda: True)
            done = CliRunner().invoke(self._app, ["inventory", *map(str, arguments)], input=answer)
        structlog.reset_defaults()  # It would keep the runner's stream, which is closed now.
        refused = isinstance(done.exception, FarmError)
        if done.exception and not refused and not isinstance(done.exception, SystemExit):
            raise done.exception
        outcome = Outcome(done.stdout, done.stderr + (str(done.exception) if refused else ""))
        assert (2 if refused else done.exit_code) == status, outcome
        return outcome

    def listed(self, *arguments) -> dict:
        return {each["name"]: each for each in json.loads(self("list", "--json", *arguments).out)["devices"]}

    def found(self, *arguments, **options) -> list:
        return json.loads(self("discover", "--json", *arguments, **options).out)["found"]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    started = Desk(tmp_path, monkeypatch)
    yield started
    started.close()


@pytest.fixture
def fleet_desk(desk, postgres):
    desk.set({"FARM_DATABASE_URL": postgres.create_database()})
    return desk


@pytest.fixture(scope="package")
def rack(lab_tools):
    with Lab() as lab:
        lab.add_phone("one", model="Pixel 9+")
        lab.add_phone("two", model="Pixel 9+")
        lab.add_server("atlas", npus=2)
        yield lab
