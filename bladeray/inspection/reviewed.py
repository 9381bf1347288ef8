"""Apply what a model has learnt from reviews to one of its findings."""

from dataclasses import replace

from bladeray.inspection.result import UNUSUAL, Finding, Signature
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import SpotClassifier


def as_reviewed(
    finding: Finding, signature: Signature, classifier: SpotClassifier | None
) -> Finding | None:
    """As the classifier names it, if there is one. None if it is dismissed."""
    if classifier and finding.label in (UNUSUAL, *classifier.card.overruled_classes):
        label, probability = classifier.decide(signature.embedding)
        if label == NO_DEFECT:
            return None
        if label and label != finding.label:
            return replace(finding, label=label, confidence=probability)
    return finding
