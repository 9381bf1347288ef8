import pickle

import pytest

from bladeray.errors import UsageError
from bladeray.records.rules_file import store_rules
from bladeray.report.rules import Facts, default_rules, parse_rules, rules_for
from bladeray.storage.location import open_store

OWN = b'rules = [{severity = 5, labels = ["Pin hole"], sides = ["leading edge"]}]\n'
EARLIER = b"""rules = [
  {severity = 4, labels = ["crack", "lightning"]},
  {severity = 2, labels = ["craze"]},
]
"""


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
        (b'rules = []\n[synonyms]\ncrack = ["tear"]\ndirt = ["Tears"]', "both crack and dirt"),
        pytest.param(b"rules = " + b"[" * 5000, "nested more than 20", id="brackets"),
        pytest.param(b"a." * 90_000 + b"a = 1", "nested more than 20", id="dotted key"),
        pytest.param(b"[" + b'"a" . ' * 30_000 + b"a]", "nested more than 20", id="dotted table"),
        pytest.param(b"otherwise = " + b"9" * 5000, "not valid TOML", id="long number"),
    ],
)
def test_a_mistake_is_named(content, message):
    with pytest.raises(UsageError, match=f"own.toml.*{message}"):
        parse_rules(content, "own.toml")


def test_a_report_keeps_the_rules_that_it_was_given(tmp_path):
    assert rules_for(open_store(tmp_path)) == default_rules()
    assert store_rules(open_store(tmp_path), parse_rules(OWN, "own.toml"))
    assert rules_for(open_store(tmp_path)).text == OWN.decode()


@pytest.mark.parametrize("rules", [default_rules(), parse_rules(EARLIER, "earlier.toml")])
@pytest.mark.parametrize(
    "label", ["Lightning strike", "thunderstrike", "Thunder-Strikes", "Cracks"]
)
def test_another_name_for_a_class_is_graded_as_that_class(rules, label):
    assert rules.class_of(label) == ("crack" if label == "Cracks" else "lightning")
    assert rules.grade(Facts(label)).severity == 4


def test_a_name_that_a_rule_uses_is_a_class_of_its_own():
    rules = parse_rules(EARLIER, "earlier.toml")
    assert [rules.grade(Facts(label)).severity for label in ("Craze", "crazes")] == [2, 2]
    assert rules.class_of("Bird strike") == "bird_strike"


@pytest.mark.parametrize(
    ("content", "name", "advice"),
    [
        ('rules = [{severity = 4, labels = ["oil_leakge"]}]', "oil_leakge", "“oil_leakage”"),
        ('rules = [{severity = 4, sides = ["presure side"]}]', "presure side", "“pressure side”"),
        ('rules = [{severity = 4, sides = ["UW"]}]', "UW", "add it to `sides`"),
        ('rules = []\nsides = ["LE", "Suction sid"]', "Suction sid", "“suction side”"),
        ('rules = []\nnot_ranked = ["dirty"]', "dirty", "“dirt”"),
        (EARLIER.decode() + '[synonyms]\ncrak = ["tear"]', "crak", "“crack”"),
    ],
)
def test_a_name_that_matches_nothing_is_warned_of(content, name, advice):
    (warning,) = parse_rules(content.encode(), "own.toml").warnings(["dirt", "Crazes"])
    assert f"“{name}”" in warning
    assert advice in warning


def test_sound_rules_give_no_warning():
    own = b'sides = ["UW", "DW"]\nrules = [{severity = 4, labels = ["tear"], sides = ["UW", "LE"]}]'
    assert parse_rules(own, "own.toml").warnings(["Tears"]) == []
    assert default_rules().warnings(["bird"]) == []


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "rules.toml").open("wb") as file:
        file.truncate(5 * 2**30)
    for given in (None, tmp_path / "rules.toml"):
        with pytest.raises(UsageError, match=r"rules.toml is above the limit of 0.2 MB"):
            rules_for(open_store(tmp_path), given)
