from dataclasses import asdict, replace

import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.inspection.result import Dismissal, Signature
from bladeray.photo.decode import open_photo
from bladeray.report.build import ReportContext
from bladeray.report.rules import default_rules, parse_rules
from bladeray.serving.answer import answer_for
from bladeray.serving.schema import InspectionReply
from testkit.report_truth import CARD, rows_of, true_records, write_report
from tests.report.records import record


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    return draw_farm(folder, turbines=2, width_px=480, blades="AB", sides=["PS"], stations=3)


@pytest.mark.parametrize("outlines", [False, True])
def test_a_photo_is_measured_and_graded_as_a_survey_of_it_would_be(farm, tmp_path, outlines):
    rules = parse_rules(b"rules = [{ severity = 5, min_length_cm = 0.1 }]", "ours")
    found = max(true_records(farm, outlines), key=lambda each: len(each.inspection.findings))
    write_report(tmp_path, [found], ReportContext(CARD, rules=rules))
    defects = {row["defect_id"]: row for row in rows_of(tmp_path / "defects")}
    surveyed = [defects[row["defect_id"]] for row in rows_of(tmp_path / "findings")]

    photo = open_photo((farm.source / found.path).read_bytes())
    served = answer_for(photo, found.inspection, CARD, rules, "json").assessments

    assert 5 in {each.severity for each in served}
    for assessment, row in zip(map(asdict, served), surveyed, strict=True):
        assert assessment == pytest.approx({name: row[name] for name in assessment})


def test_a_dismissed_finding_is_listed_apart_unless_the_rules_make_it_urgent():
    inspection = record("a.jpg", labels=["dirt", "pin_hole", "oil_leakage"]).inspection
    dirt, *others = inspection.findings
    dismissed = tuple(Dismissal(each, Signature(b"")) for each in others)
    inspection = replace(inspection, findings=(dirt,), dismissed=dismissed)
    rules = parse_rules(b'rules = [{ severity = 5, labels = ["oil_leakage"] }]', "ours")
    reply = InspectionReply.of(answer_for(None, inspection, CARD, rules, "json"), CARD, None)
    assert [(x.label, x.severity) for x in reply.findings] == [("dirt", 3), ("oil_leakage", 5)]
    assert [each.label for each in reply.dismissed] == ["pin_hole"]


def test_mild_advice_is_withheld_under_a_strong_unusual_spot():
    inspection = record("a.jpg", labels=["pin_hole"]).inspection
    (hole,) = inspection.findings
    inspection = replace(inspection, findings=(replace(hole, label="unusual"), hole))
    spot, named = answer_for(None, inspection, CARD, default_rules(), "json").assessments
    assert (spot.severity, spot.action, named.severity) == (None, None, 2)
    assert named.action.startswith("Have a person look")
