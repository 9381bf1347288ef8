import subprocess
import sys

import pytest

from tests.review.scripted import ScriptedFarm


@pytest.fixture
def farm(tmp_path, without_ray):
    return ScriptedFarm(tmp_path)


@pytest.fixture
def start_review():
    """Runs the command on a survey, and gives its process and the page's address."""
    processes = []

    def start(dest, name="ana"):
        command = [sys.executable, "-m", "bladeray", "review", str(dest), "--reviewer", name]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return process, process.stdout.readline().split()[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
