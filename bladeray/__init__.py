"""Wind-turbine blade inspection from drone photos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bladeray.offline import stay_offline

if TYPE_CHECKING:
    from bladeray.api import survey
    from bladeray.inspection.loading import load_model

__all__ = ["__version__", "load_model", "survey"]
__version__ = "0.1.0"

stay_offline()

# Imported on first use: torch and Ray take seconds to load, and Ray is not needed to inspect.
_HOMES = {"load_model": "bladeray.inspection.loading", "survey": "bladeray.api"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bladeray' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
