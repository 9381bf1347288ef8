import os
from pathlib import Path

import pytest
from hypothesis import settings

import bladeray  # noqa: F401  # switches the libraries' telemetry off before any is imported

# Tests run side by side on tiny tensors, where threads that spin for each other only cost time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Ray lowers its workers' priority, and beside other tests they would then hardly run.
os.environ.setdefault("RAY_worker_niceness", "0")
# So that expected numbers hold on every machine. tests/inspection/test_precision.py has the others.
os.environ.setdefault("BLADERAY_CPU_PRECISION", "float32")

pytest_plugins = [
    "tests.fixtures.browser",
    "tests.fixtures.labelled",
    "tests.fixtures.ray",
    "tests.fixtures.s3",
    "tests.fixtures.survey",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The public photo sets, which are not part of the repository."""
    folder = os.environ.get("BLADERAY_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set BLADERAY_TEST_DATA to the folder of real photos")
    return Path(folder).absolute()
