"""Apply what a model has learnt from reviews to one of its findings."""

from dataclasses import replace

from bladeray.inspection.result import STRUCTURAL, UNUSUAL, Finding, Signature
from bladeray.models.scn.network import NO_DEFECT
from bladeray.models.scn.spot_classifier import SpotClassifier

STRONG_CONFIDENCE = 0.8
"""From here up, an unusual spot may well be serious damage."""


def as_reviewed(
    finding: Finding, signature: Signature, classifier: SpotClassifier | None
) -> Finding | None:
    """As the classifier names it, if there is one. None if it is dismissed."""
    if classifier is None:
        return finding
    label, probability = classifier.decide(signature.embedding, finding.label)
    if label is None or not may_become(finding.label, finding.confidence, label, classifier):
        return finding
    return None if label == NO_DEFECT else replace(finding, label=label, confidence=probability)


def may_become(found_as: str, confidence: float, label: str, classifier: SpotClassifier) -> bool:
    """What may be serious is never dismissed, and never given one of the model's mild names."""
    if found_as == UNUSUAL:
        is_mild = label in (NO_DEFECT, *classifier.model_classes) and not _is_structural(label)
        return confidence < STRONG_CONFIDENCE or not is_mild
    is_overruled = found_as in classifier.card.overruled_classes
    return is_overruled and label != found_as and not _is_structural(found_as)


def _is_structural(label: str) -> bool:
    return any(word in label.lower() for word in STRUCTURAL)
