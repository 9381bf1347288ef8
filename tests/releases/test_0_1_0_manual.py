"""What the manual of release 0.1.0 told users to type still parses or imports."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer

import bladeray
from bladeray.cli.main import app
from bladeray.distributed.endpoint.deployments import EndpointSettings
from bladeray.models.folder import starter_names
from bladeray.training.settings import train_settings

ROOT = Path(__file__).parents[2]
_, *COMMANDS = (ROOT / "tests/releases/0.1.0/commands.txt").read_text().splitlines()
IMPORT_PATHS = [
    "bladeray.cli.main:main",
    "bladeray.datasets.farm:draw_farm",
    "bladeray.distributed.endpoint.application:build",
    "bladeray.errors:UnreadablePhotoError",
    "bladeray.models.backbone:DINOV2",
    "bladeray.models.backbone:backbone_file",
    "bladeray.models.scan.operator:selective_scan",
    "bladeray.photo.decode",
    "bladeray.report.paths:file_stem",
    "bladeray.report.paths:turbine_of",
    "bladeray.training.fit:train_detector",
]
SCRIPTS = {
    "jobs": "survey sweep train",
    "recipes": "blade_bank blade_mask bladeyolo localizer scn",
    "benchmarks": "__main__ decode endpoint fault_rounds gpu leaks localizer report_accuracy "
    "report_blur report_speed review_speed survey_scale tile_coverage tiled_findings unusual_spots",
}


@pytest.fixture(scope="module")
def cli():
    return typer.main.get_command(app)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_parses(cli, line):
    command, words = cli, line.split()
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context("bladeray", words).args == []


@pytest.mark.parametrize("path", IMPORT_PATHS)
def test_an_import_path_resolves(path):
    assert resolve_name(path)


def test_python_calls_and_serve_arguments_keep_their_names():
    inspect.signature(bladeray.load_model).bind("bladeyolo", device="cpu", threads=1, tile_px=0)
    inspect.signature(bladeray.survey).bind("s3://flights/2025", "report", turbines="farm.csv")
    assert train_settings("bladeyolo", data=["photos"], out="models/farm", epochs=30).epochs == 30
    arguments = {"models", "device", "tile_px", "threads", "min_replicas", "max_replicas"}
    assert arguments <= EndpointSettings.model_fields.keys()
    assert {"bladeyolo", "scn", "blade-mask", "blade-bank"} <= {*starter_names()}


def test_scripts_make_targets_and_variables_remain():
    files = [f"{folder}/{x}.py" for folder, names in SCRIPTS.items() for x in names.split()]
    assert [x for x in [*files, "jobs/runtime-env.yaml"] if not (ROOT / x).exists()] == []
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert {"demo", "test", "test-cluster", "lint"} <= {*targets}
    source = "".join(file.read_text("utf-8") for file in ROOT.glob("bladeray/**/*.py"))
    variables = {"BACKBONES", "CLUSTER_WAIT_S", "STORE_PATIENCE_S", "TOKEN"}
    assert variables <= {*re.findall(r'"BLADERAY_(\w+)"', source)}
