import gc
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
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# As in farm itself. At Python's default, looking for garbage takes a quarter of the collection.
gc.set_threshold(50_000)

# The longest files start first, so that no process is left alone with one at the end. Those that mostly
# compute take turns with those that mostly wait. `--durations=0` shows what belongs here.
_FIRST = """
    end_to_end/test_accelerator bisection/test_commands correctness/test_real_models end_to_end/test_setup
    end_to_end/test_examples end_to_end/test_fleet serving/test_traps operators/test_live
    end_to_end/test_heat web/test_troubles_in_browser serving/test_live end_to_end/test_faults
    operators/test_other_builds engines/test_llama_cpp_live energy/test_in_the_lab
    artifacts/test_model_folders end_to_end/test_containment plugins/test_plugins test_staging
    end_to_end/test_storm engines/test_reworded_logs inventory/test_identity artifacts/test_builds
    end_to_end/test_cli web/test_browser lab/test_command team/test_access comparing/test_paired_runs
    team/test_submitting correctness/test_other_engines test_deploy end_to_end/test_upgrade
    team/test_provenance team/test_workflow team/test_fleet
"""


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / f"{name}.py": place for place, name in enumerate(_FIRST.split())}
    items.sort(key=lambda item: places.get(item.path, len(places)))


def pytest_collection_finish():
    """Modules and tests live to the end, so no later collection of garbage need look at them."""
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """Real engine output and field logs, which are kept outside the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the captured engine output in ../shared is absent")
    return folder
