"""Keeps the libraries that bladeray uses from reporting usage or installing packages.

The switches last as long as the process and its children. No file of the user's is changed.
"""

import os
import sys

from platformdirs import user_cache_path

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With statistics off, `ray start` still sends one report to say so, unless it has no address.
    "RAY_USAGE_STATS_REPORT_URL": "none",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
}
"""The same on every machine, so it suits a Ray runtime environment or a container."""

# These libraries read their switches once, on import, which may come before bladeray's.
_SETTINGS_ONCE_IMPORTED = {
    "ultralytics.utils": {"ONLINE": False, "AUTOINSTALL": False},
    "ultralytics.utils.checks": {"ONLINE": False, "AUTOINSTALL": False},
    "ultralytics.utils.events": {"ONLINE": False},
    "huggingface_hub.constants": {"HF_HUB_DISABLE_TELEMETRY": True},
}


def stay_offline() -> None:
    os.environ.update(ENVIRONMENT)
    # Importing ultralytics creates or rewrites its settings file, and says so on standard output.
    os.environ["YOLO_CONFIG_DIR"] = str(user_cache_path("bladeray"))
    os.environ.setdefault("YOLO_VERBOSE", "false")
    # OpenVINO reports each import, and its only switch is a file in the user's home. It keeps
    # quiet when this import fails.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

    for name, settings in _SETTINGS_ONCE_IMPORTED.items():
        if module := sys.modules.get(name):
            vars(module).update(settings)
    if reporting := sys.modules.get("ultralytics.utils.events"):
        reporting.events.enabled = False
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
