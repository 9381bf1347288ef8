"""What the endpoint answers. The replies are also its OpenAPI description."""

from dataclasses import asdict
from typing import Literal

from pydantic import BaseModel, Field

from bladeray.inspection.result import Box, Finding, Outline
from bladeray.models.card import ModelCard
from bladeray.photo.camera import Camera
from bladeray.serving.answer import GradedInspection


class FindingReply(BaseModel):
    """One finding, with the names of a survey's tables, in pixels of the upright photo."""

    path: str | None = Field(description="The uploaded file's name; null for a raw body.")
    turbine: None = Field(default=None, description="Known only in a survey.")
    label: str
    confidence: float
    x0_px: float
    y0_px: float
    x1_px: float
    y1_px: float
    model: str
    outline_px: Outline | None = Field(
        description="A polygon of [x, y] points; null from a model that gives only boxes."
    )
    length_cm: float | None = Field(description="Null unless the photo records a laser's range.")
    width_cm: float | None
    cut_off: bool | None = Field(description="Whether it leaves the frame, so may be longer.")
    severity: int | None = Field(
        description="Suggested by the rules, from 1 (cosmetic) to 5. Null for an `unusual` spot."
    )
    severity_reason: str | None = Field(description="The rule that gave the severity.")
    action: str | None


class InspectionReply(BaseModel):
    findings: list[FindingReply]
    dismissed: list[Finding] = Field(
        description="What the model saw and set aside, as reviewers rejected others like it."
    )
    status: Literal["inspected", "no_blade"] = Field(
        description="With `no_blade`, having no findings says nothing about any blade."
    )
    model: str
    classes: tuple[str, ...] = Field(description="What was looked for. Nothing else was checked.")
    width_px: int
    height_px: int
    blades_px: tuple[Box, ...]
    tiles_px: tuple[Box, ...]
    camera: Camera

    @classmethod
    def of(cls, graded: GradedInspection, card: ModelCard, path: str | None) -> "InspectionReply":
        fields = asdict(graded.inspection)
        fields["findings"] = [
            FindingReply(path=path, **finding, **asdict(assessment))
            for finding, assessment in zip(fields["findings"], graded.assessments, strict=True)
        ]
        fields["dismissed"] = [each.finding for each in graded.inspection.dismissed]
        return cls(model=card.name, classes=card.named_classes, **fields)


class ServedModel(BaseModel):
    name: str = Field(description="The value for `?model=`.")
    default: bool
    kind: str
    classes: tuple[str, ...]
    drawn_classes: tuple[str, ...] = Field(description="Those learnt from drawn damage only.")
    thresholds: dict[str, float]
    credit: tuple[str, ...]
    seeks_unusual: bool = Field(description="Whether it also reports spots labelled `unusual`.")

    @classmethod
    def of(cls, card: ModelCard, *, default: bool) -> "ServedModel":
        own = {"classes": card.named_classes, "seeks_unusual": card.seeks_unusual}
        return cls(default=default, drawn_classes=card.drawn_classes, **dict(card) | own)


class ModelsReply(BaseModel):
    models: list[ServedModel]


class HealthReply(BaseModel):
    status: Literal["ok", "unavailable"]


class ErrorReply(BaseModel):
    detail: str = Field(description="The cause, in words.")
