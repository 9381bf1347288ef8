"""The curves and the sheet of predictions that are saved beside a trained model."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bladeray.evaluation.metrics import EvaluatedPhoto
from bladeray.models.card import ModelCard
from bladeray.training.detector.loss import LOSS_PARTS
from bladeray.training.detector.samples.sample import Sample

SHEET_ROWS, SHEET_COLUMNS = 3, 4


def curves_png(history: list[dict[str, Any]]) -> bytes:
    figure = Figure((11, 4), layout="constrained")
    losses, scores = figure.subplots(1, 2)
    epochs = [row["epoch"] for row in history]
    for part in LOSS_PARTS:
        losses.plot(epochs, [row[part] for row in history], ".-", label=part.replace("_", " "))
    for key, label in ("map50", "mAP50"), ("map50_95", "mAP50-95"):
        scores.plot(epochs, [row[key] for row in history], ".-", label=label)
    for name in history[-1]["ap50"]:
        scores.plot(epochs, [row["ap50"][name] for row in history], ":", label=f"AP50, {name}")
    losses.set(title="Training loss", xlabel="Epoch")
    scores.set(title="On the photos set aside", xlabel="Epoch", ylim=(0, 1))
    for axes in (losses, scores):
        for text in axes.legend().get_texts():
            text.set_parse_math(False)
    return encoded(figure, "png")


def sheet_jpeg(
    card: ModelCard, samples: Iterable[Sample], outcomes: Sequence[EvaluatedPhoto]
) -> bytes:
    figure = Figure((4 * SHEET_COLUMNS, 4 * SHEET_ROWS), layout="constrained")
    figure.suptitle("Dashed: labelled. Solid: found.")
    for place, (sample, outcome) in enumerate(zip(samples, outcomes, strict=False), 1):
        axes = figure.add_subplot(SHEET_ROWS, SHEET_COLUMNS, place)
        axes.imshow(sample.pixels)
        axes.set_axis_off()
        for boxes, style in (outcome.truth, "--"), (outcome.found, "-"):
            rows = zip(boxes.boxes_px, boxes.class_ids, boxes.confidences, strict=True)
            for (x0, y0, x1, y1), class_id, confidence in rows:
                name, colour = card.classes[class_id], f"C{class_id + 1}"
                if confidence < card.thresholds[name]:
                    continue
                axes.add_patch(
                    Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ec=colour, ls=style)
                )
                if boxes is outcome.found:
                    caption = f"{name} {confidence:.2f}"
                    axes.text(x1, y0, caption, color=colour, clip_on=True, parse_math=False)
    return encoded(figure, "jpeg")


def encoded(figure: Figure, image_format: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=image_format)
    return content.getvalue()
