from contextlib import ExitStack

import pytest

from farm.api import Farm
from farm.config.settings import load_settings
from farm.service import Service
from farm.service.server import create_server
from tests.web.serving import serving_app


class Served:
    """`farm serve` in this process, on the store that the environment names."""

    def __init__(self, workbench, monkeypatch, stack):
        self.service = Service(load_settings(), lambda _: None)
        stack.callback(self.service.close)
        self.app = create_server(self.service)
        self.url = stack.enter_context(serving_app(self.app))
        self.notes = []
        self._folder, self._monkeypatch, self._stack = workbench.folder, monkeypatch, stack

    def token(self, name, role="submit", lifetime=None):
        return self.service.tokens.add(name, role, lifetime).secret

    def env(self, token, url=None):
        """A client's: it has its own home, and no inventory."""
        own = {"FARM_HOME": str(self._folder / "client"), "FARM_INVENTORY": str(self._folder / "none.yaml")}
        return {"FARM_URL": url or self.url, "FARM_TOKEN": token or "", **own}

    def client(self, token, url=None):
        with self._monkeypatch.context() as patch:
            for name, value in self.env(token, url).items():
                patch.setenv(name, value)
            return self._stack.enter_context(Farm(notify=self.notes.append))


@pytest.fixture
def served(workbench, monkeypatch):
    with ExitStack() as stack:
        yield Served(workbench, monkeypatch, stack)
