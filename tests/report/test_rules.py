import pickle

import pytest

from bladeray.errors import UsageError
from bladeray.records.rules_file import store_rules
from bladeray.report.rules import Facts, default_rules, parse_rules, rules_for
from bladeray.storage.location import open_store

OWN = b'rules = [{severity = 5, labels = ["Pin hole"], sides = ["leading edge"]}]\n'


@pytest.mark.parametrize(
    ("facts", "severity", "reason"),
    [
        (Facts("dirt", length_cm=900, grown=True), 1, "by class"),
        (Facts("crack"), 4, "by class"),
        (Facts("crack", length_cm=100), 5, "100 cm or longer"),
        (Facts("crack", None, 40, 45, 100), 4, "by class"),
        (Facts("crack", None, 40, 9, 100), 5, "30 cm or longer, in the inner 33% of the span"),
        (Facts("pin_hole", grown=True), 3, "grown"),
        (Facts("bird"), 3, "no rule matches"),
    ],
)
def test_the_default_rules_weigh_class_size_place_and_growth(facts, severity, reason):
    grade = default_rules().grade(facts)
    assert (grade.severity, grade.severity_reason) == (severity, reason)


@pytest.mark.parametrize(
    ("label", "severities"),
    [
        ("crack", [4, 4, 5]),
        ("lightning", [4, 4, 5]),
        ("erosion", [3, 2, 3]),
        ("paint_off", [2, 2, 3]),
        ("oil_leakage", [3, 3, 4]),
        ("pin_hole", [2, 2, 2]),
        ("dirt", [1, 1, 1]),
    ],
)
def test_each_class_is_graded_with_no_size_when_small_and_when_large(label, severities):
    grades = [default_rules().grade(Facts(label, length_cm=cm)) for cm in (None, 5, 250)]
    assert [grade.severity for grade in grades] == severities
    assert "no rule matches" not in {grade.severity_reason for grade in grades}


@pytest.mark.parametrize("content", [OWN, b"\xef\xbb\xbf" + OWN.replace(b"\n", b"\r\n")])
def test_a_file_needs_only_its_rules(content):
    rules = pickle.loads(pickle.dumps(parse_rules(content, "own.toml")))
    assert rules.grade(Facts("pin_hole", "LE")).action == "Stop the turbine and inspect"
    assert rules.grade(Facts("pin_hole", "TE")).severity == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"rules = [{severity = 6}]", "rules, entry 1, severity: .* 5"),
        (b"rules = [{severity = 2, min_length = 3}]", "min_length: there is no such setting"),
        (b'rules = [{severity = 2, labels = "crack"}]', "labels: it should be a list"),
        (b"rules = [{severity = 2, max_span = 40}]", "max_span: .* 1"),
        (b"rules = []\nrules = []\n", "not valid TOML.*line 2"),
        (b"", "rules: Field required"),
        (b"format_version = 2\nrules = []", "format_version"),
        (b'rules = []\n[actions]\n1 = "None"', "each severity"),
        ("rules = []".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(content, message):
    with pytest.raises(UsageError, match=f"own.toml.*{message}"):
        parse_rules(content, "own.toml")


def test_a_report_keeps_the_rules_that_it_was_given(tmp_path):
    assert rules_for(open_store(tmp_path)) == default_rules()
    assert store_rules(open_store(tmp_path), parse_rules(OWN, "own.toml"))
    assert rules_for(open_store(tmp_path)).text == OWN.decode()
