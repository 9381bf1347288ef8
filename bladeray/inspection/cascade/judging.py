"""Weigh what the three networks say of one region."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from bladeray.inspection.cascade.outlines import length_px
from bladeray.inspection.cascade.proposals import OIL, SMALL_BY_NATURE, Candidate
from bladeray.inspection.cascade.regions import Floats, Region, damage_log_odds
from bladeray.models.cascade.folder import CascadeArchitecture

_CLOSE_UP_WEIGHT, _FRAME_WEIGHT, _SIZE_WEIGHT = 0.5, 0.6, 1.0
_FAINTEST_IN_FRAME = -4.0
"""The frame network cannot see what is small, so its silence counts only so far."""
_USUAL_SIZE_SHARE, _SIZE_LIMITS = 0.05, (-2.0, 1.0)
_TOWER_WEIGHT, _CLOT_WEIGHT = 6.0, 8.0
_NEEDED, _SPREAD = 0.2, 1.5
_FRAME_SAY, _CLOSE_UP_SAY = 0.5, 0.2
"""In the choice of a name, where the classifier's is 1."""


@dataclass(frozen=True)
class Judged:
    region: Region
    confidence: float
    """That it is damage of any kind."""
    names: Floats
    """If it is, the probability of each label but "none"."""
    code: Floats
    is_traced: bool = False
    """Whether the outline comes from the photo's own pixels."""


def judge(
    candidate: Candidate,
    classified: Floats,
    code: Floats,
    architecture: CascadeArchitecture,
    size_px: tuple[int, int],
) -> Judged:
    """Log-odds add up. A speck needs more of them than a large mark, since most specks are dirt."""
    labels, region = architecture.labels[1:], candidate.region
    in_frame = np.zeros_like(classified)
    in_frame[: len(candidate.in_frame)] = candidate.in_frame
    names = softmax(_log_names(classified) + _CLOSE_UP_SAY * _log_names(candidate.close_up))
    # The frame network has a say only among the labels that it can see and that were not retaught.
    known = np.array([each not in (SMALL_BY_NATURE, *architecture.taught) for each in labels])
    if known.any():
        say = _FRAME_SAY * min(1, 3 * (1 - in_frame[0]))
        among = softmax((np.log(names) + say * _log_names(in_frame))[known])
        names[known] = names[known].sum() * among
    size = np.log(max(length_px(region.hull_px), 1) / max(size_px) / _USUAL_SIZE_SHARE)
    context = _FRAME_WEIGHT * max(damage_log_odds(in_frame), _FAINTEST_IN_FRAME)
    context += _SIZE_WEIGHT * min(max(size, _SIZE_LIMITS[0]), _SIZE_LIMITS[1])
    score = damage_log_odds(classified) + _CLOSE_UP_WEIGHT * damage_log_odds(candidate.close_up)
    score += context * (names[known].sum() if context < 0 else 1)
    # Clots in a leak pass for pin holes.
    score -= _CLOT_WEIGHT * in_frame[1 + labels.index(OIL)] * names[labels.index(SMALL_BY_NATURE)]
    score += _TOWER_WEIGHT * np.log(1.01 - candidate.on_tower)
    return Judged(region, float(expit((score - _NEEDED) / _SPREAD)), names, code)


def _log_names(probabilities: Floats) -> Floats:
    return np.log(probabilities[1:] / max(float(probabilities[1:].sum()), 1e-6) + 0.02)
