"""What a survey is asked to do, and what `survey.json` says that it did."""

import os
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from bladeray.errors import UsageError

FORMAT_VERSION = 2
"""Of survey.json and of everything in the records folder."""


def _iso_date(text: str) -> str:
    try:
        return text and date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError("write the date like 2026-05-17") from None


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
    title: str | None = None
    flown: Annotated[str, AfterValidator(_iso_date)] | None = None
    zip_encoding: str | None = None

    @classmethod
    def checked(cls, **fields: Any) -> "SurveySettings":
        paths = {name: os.fspath(v) for name, v in fields.items() if isinstance(v, os.PathLike)}
        try:
            return cls(**fields | paths)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise UsageError(f"{first['loc'][0]} is {first['input']!r}: {cause}") from None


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
    first_source: str | None = None
    """It names a survey that has no title, even once its photos have moved."""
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
        source = self.first_source or self.settings.source
        return self.settings.title or source.rstrip("/").rpartition("/")[2]

    @property
    def flown(self) -> date | None:
        """As the user gave it."""
        return date.fromisoformat(self.settings.flown) if self.settings.flown else None
