from types import SimpleNamespace

import pytest

from tests.web.browsing import browser, page  # noqa: F401
from tests.web.serving import MARKUP_MODEL, MARKUP_OUTPUT
from tests.web.synthetic import SyntheticFarm, fill


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """Shared, so only to be read."""
    home = tmp_path_factory.mktemp("web")
    farm, runs = fill(f"sqlite:///{home}/farm.db", MARKUP_MODEL, MARKUP_OUTPUT)
    yield SimpleNamespace(home=home, database=farm.database, **runs)
    farm.database.close()


@pytest.fixture
def farm(tmp_path):
    made = SyntheticFarm(f"sqlite:///{tmp_path}/farm.db")
    made.add_device("phone-a")
    yield made
    made.database.close()
