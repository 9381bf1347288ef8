"""What a survey is asked to do, and what `survey.json` says that it did."""

import os
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from bladeray.errors import UsageError

FORMAT_VERSION = 2
"""Of survey.json and of everything in the records folder."""


class SurveySettings(BaseModel, frozen=True):
    source: str = Field(min_length=1)
    out: str = Field(min_length=1)
    model: str | None = None
    """None stands for the model of the survey in `out`, or else for the default."""
    pattern: str | None = None
    manifest: str | None = None
    turbines: str | None = None
    rules: str | None = None
    tile_px: int | None = Field(default=None, ge=0)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int | None = Field(default=None, ge=1)
    overwrite: bool = False
    forget_missing: bool = False

    @classmethod
    def checked(cls, **fields: Any) -> "SurveySettings":
        paths = {name: os.fspath(v) for name, v in fields.items() if isinstance(v, os.PathLike)}
        try:
            return cls(**fields | paths)
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{first['loc'][0]} is {first['input']!r}: {first['msg']}") from None


class ModelSummary(BaseModel, frozen=True):
    name: str
    kind: str
    classes: tuple[str, ...]
    drawn_classes: tuple[str, ...] = ()
    seeks_unusual: bool
    fingerprint: str


class SurveySummary(BaseModel):
    format_version: int = FORMAT_VERSION
    bladeray_version: str
    settings: SurveySettings
    model: ModelSummary
    started_at: datetime
    remembered: list[str] = []
    """The options that this run took over from the last."""
    runtimes: list[str] = []
    """The devices and kernels of this run. Empty where it had nothing to inspect."""
    counts: dict[str, int] = {}
    """Files in all and by status, turbines, findings, and the photos that this run read."""
    timings: dict[str, float] = {}
    warnings: list[str] = []

    @property
    def title(self) -> str:
        return self.settings.source.rstrip("/").rpartition("/")[2]
