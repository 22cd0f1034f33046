import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.lab.fixtures", "tests.real", "tests.jobs"]

settings.register_profile("farm", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("farm")

# A developer's own fleet and settings must stay out of reach of the tests.
for name in [name for name in os.environ if name.startswith("FARM_")]:
    if not name.startswith(("FARM_TEST_", "FARM_CONDA_", "FARM_LAB_")):
        del os.environ[name]
os.environ["FARM_CONFIG"] = os.devnull
# Tests run side by side, and threads that spin while they wait would starve each other.
os.environ["OMP_WAIT_POLICY"] = "passive"


@pytest.fixture(scope="session")
def shared():
    """Real engine output and field logs, which are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the captured engine output in ../shared is absent")
    return folder
