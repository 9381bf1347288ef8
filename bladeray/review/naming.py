"""What a name that a reviewer types means."""

from collections.abc import Sequence

from bladeray.errors import UsageError
from bladeray.inspection.result import UNUSUAL
from bladeray.models.scn.network import NO_DEFECT
from bladeray.report.rules import Rules, plain_label

UNNAMED_DAMAGE = "damage"
"""What an unusual spot becomes if it is confirmed and not named."""

_LONGEST_LABEL = 60
_REJECTIONS = {
    *(NO_DEFECT, "no_defect", "no_defects", "not_a_defect", "no_damage", "not_damage", "nothing"),
    *("ok", "sound", "healthy", "false_alarm", "false_positive", "reject", "rejected"),
}


def is_rejection(typed: str) -> bool:
    return plain_label(typed).strip("_.") in _REJECTIONS


def class_named(typed: str, classes: Sequence[str]) -> str:
    """`Pin hole` is the class `pin_hole`, however the model spells it."""
    if known := [each for each in classes if plain_label(each) == plain_label(typed)]:
        return known[0]
    label = "_".join(typed.lower().replace("_", " ").split()).strip("-_")
    if label == UNUSUAL or is_rejection(label):
        raise UsageError(f"“{typed}” cannot be a class: name the damage, or reject the finding")
    if not (0 < len(label) <= _LONGEST_LABEL and label.isprintable()):
        raise UsageError(f"A class's name has 1 to {_LONGEST_LABEL} printable characters")
    return label


def offers(typed: str, classes: Sequence[str], rules: Rules) -> list[str]:
    """The classes to choose from. The first is what was typed, or the known class that it means."""
    if not (plain := plain_label(typed).strip("_")):
        return [*classes]
    label = class_named(typed, classes)
    meant = [each for each in classes if rules.class_of(each) == rules.class_of(label)]
    holding = [
        each
        for each in classes
        if any(plain in name for name in (plain_label(each), *rules.synonyms.get(each, ())))
    ]
    holding.sort(key=lambda each: not plain_label(each).startswith(plain))
    return [*dict.fromkeys([*[label] * (label in classes), *meant, label, *holding])]
