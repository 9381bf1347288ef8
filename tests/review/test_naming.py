import pytest

from bladeray.report.rules import default_rules
from bladeray.review.naming import is_rejection, offers

CLASSES = ["crack", "lightning", "Pin hole", "leading_edge_erosion", "scorch"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("", CLASSES),
        ("Lightning strike", ["lightning", "lightning_strike"]),
        ("thunderstrike", ["lightning", "thunderstrike"]),
        ("Cracks", ["crack", "cracks"]),
        ("PIN-HOLE", ["Pin hole"]),
        ("leading edge", ["leading_edge", "leading_edge_erosion"]),
        ("sco", ["sco", "scorch"]),
    ],
)
def test_the_first_offer_is_what_was_typed_or_the_class_that_it_means(typed, expected):
    assert offers(typed, CLASSES, default_rules()) == expected


def test_saying_that_there_is_no_defect_rejects():
    assert all(map(is_rejection, ["No defect", " none ", "OK.", "false-alarm"]))
    assert not any(map(is_rejection, ["no paint", "defect", ""]))
