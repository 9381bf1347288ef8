import json
import os
import subprocess
import sys
from types import SimpleNamespace

from bladeray.offline import ENVIRONMENT, stay_offline

# Any attempt to reach out is recorded and stopped before it leaves the interpreter.
REPORT_SETTINGS = """
import importlib.util, json, os, sys
attempts = []
def stop(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect", "socket.gethostbyname"):
        attempts.append(event)
        raise OSError("no network in this test")
sys.addaudithook(stop)

import bladeray
if importlib.util.find_spec("openvino"):
    import openvino
from huggingface_hub import constants
from ray._common.usage.usage_lib import _usage_stats_report_url, usage_stats_enabled
from ultralytics import utils
from ultralytics.utils.events import events
print(json.dumps({
    "attempts": attempts,
    "ray reports": usage_stats_enabled() or "://" in _usage_stats_report_url(),
    "hub reports": not constants.HF_HUB_DISABLE_TELEMETRY,
    "hub is cut off": constants.HF_HUB_OFFLINE,
    "onnxruntime reports": os.environ["ORT_DISABLE_TELEMETRY"] != "1",
    "openvino reports": sys.modules["openvino_telemetry"],
    "ultralytics reports": events.enabled or utils.ONLINE,
    "ultralytics installs": utils.AUTOINSTALL,
}))
"""


def test_importing_bladeray_silences_every_library_and_leaves_the_users_files(tmp_path):
    settings = tmp_path / ".config/Ultralytics/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"settings_version": "0.0.1", "sync": true}')
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}

    run = subprocess.run([sys.executable, "-c", REPORT_SETTINGS], env=bare, capture_output=True)

    assert run.returncode == 0, run.stderr.decode()
    assert [name for name, value in json.loads(run.stdout).items() if value] == []
    assert settings.read_text() == '{"settings_version": "0.0.1", "sync": true}'
    assert {path.name for path in tmp_path.iterdir()} <= {".config", ".cache"}


def test_libraries_imported_earlier_are_silenced_too(monkeypatch):
    calls = []
    checks = SimpleNamespace(ONLINE=True, AUTOINSTALL=True)
    reporting = SimpleNamespace(events=SimpleNamespace(enabled=True))
    runtime = SimpleNamespace(disable_telemetry_events=lambda: calls.append("disabled"))
    monkeypatch.setitem(sys.modules, "ultralytics.utils.checks", checks)
    monkeypatch.setitem(sys.modules, "ultralytics.utils.events", reporting)
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)
    monkeypatch.setattr(os, "environ", {"YOLO_AUTOINSTALL": "true"})

    stay_offline()

    assert (checks.AUTOINSTALL, reporting.events.enabled, calls) == (False, False, ["disabled"])
    assert ENVIRONMENT.items() <= os.environ.items()
