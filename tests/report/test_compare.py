import pytest

from bladeray.cli.main import main
from bladeray.errors import UsageError
from bladeray.report.compare.surveys import compare
from bladeray.storage.local import LocalStore
from bladeray.storage.store import StoreError
from testkit import report_truth as truth
from testkit.report_truth import rows_of
from tests.report.records import record, report


def crack(path, length_px=40, radius_m=20, label="crack"):
    box = (400, 300, 400 + length_px, 310)
    return record(path, "T1", "A", "LE", [label], box=box, mm_per_px=2, radius_m=radius_m)


def changes(folder, old, new, **later):
    compare(report(folder / "old", old), report(folder / "new", new, **later), folder / "out")
    return rows_of(folder / "out/changes.parquet")


def test_a_drawn_year_is_told_right(two_years, tmp_path, capsys):
    farms, _, dests = zip(*two_years, strict=True)
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *map(str, dests), "--out", str(tmp_path)])
    verdicts = truth.verdicts(farms, dests, tmp_path)
    assert len({true for true, _ in verdicts}) == 5
    assert sum(said == {true} for true, said in verdicts) >= 0.9 * len(verdicts)
    assert "not photographed" in capsys.readouterr().out


def test_a_survey_is_stable_beside_itself_even_with_no_positions(tmp_path):
    records = [record("a", labels=["dirt", "crack"]), record("b", None, labels=["crack"])]
    assert [row["change"] for row in changes(tmp_path, records, records)] == ["stable"] * 3


def test_growth_raises_the_severity(tmp_path):
    (row,) = changes(tmp_path, [crack("a")], [crack("b", 80, 20.4)])
    assert (row["change"], row["growth"], row["severity"]) == ("grown", 1, 5)


def test_the_same_file_name_a_year_later_is_not_the_same_defect(tmp_path):
    rows = changes(tmp_path, [crack("a")], [crack("a", radius_m=35)])
    assert "new" in {row["change"] for row in rows}


@pytest.mark.parametrize(
    ("later", "classes", "change"),
    [
        (record("b", "T1", "A", "LE"), ("crack",), "not_found"),
        (record("b", "T1", "A", "LE", radius_m=40), ("crack",), "not_photographed"),
        (record("b", "T1", "A", "TE"), ("crack",), "not_photographed"),
        (record("b", "T1"), ("crack",), "not_photographed"),
        (record("b", "T2", "A", "LE"), ("crack",), "not_photographed"),
        (record("b", "T1", "A", "LE"), ("dirt",), "not_photographed"),
    ],
)
def test_a_defect_is_gone_only_if_it_was_looked_for(tmp_path, later, classes, change):
    card = truth.CARD.model_copy(update={"classes": classes})
    assert [row["change"] for row in changes(tmp_path, [crack("a")], [later], card=card)] == [
        change
    ]


def test_swapped_surveys_are_noticed(two_years, tmp_path):
    (caution,) = compare(two_years[1][2], two_years[0][2], tmp_path).cautions
    assert "swapped" in caution


def test_a_survey_is_never_written_over(drawn, tmp_path):
    dest = drawn[2]
    with pytest.raises(UsageError, match="another --out"):
        compare(dest, dest, dest)
    with pytest.raises(UsageError, match="no finished survey"):
        compare(tmp_path, dest, tmp_path / "out")


def test_a_second_comparison_leaves_no_page_of_the_first(drawn, tmp_path):
    compare(drawn[2], drawn[2], tmp_path / "out")
    changes(tmp_path, [crack("a")], [crack("a")])
    assert [file.name for file in (tmp_path / "out/turbines").iterdir()] == ["T1.html"]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_only_a_comparisons_own_pages_are_removed(tmp_path):
    both = [crack("a"), record("b", "T2"), record("c", "T3")]
    changes(tmp_path / "first", both, both)
    pages = (tmp_path / "first/out").rename(tmp_path / "out") / "turbines"
    (pages / "notes.html").write_text("mine")
    (pages / "sent.html").write_bytes((pages / "T2.html").read_bytes())
    (pages / "T3.html").write_bytes((pages / "T3.html").read_bytes().replace(b"T3", b"T3, sold"))
    changes(tmp_path, [crack("a")], [crack("a")])
    assert {file.stem for file in pages.iterdir()} == {"T1", "T3", "notes", "sent"}


@pytest.mark.parametrize("compared_before", [False, True])
@pytest.mark.parametrize(
    "key", ["index.html", "turbines/T1.html", "changes.csv", "changes.parquet"]
)
def test_a_users_file_is_never_replaced(tmp_path, key, compared_before):
    dest, out = report(tmp_path / "survey", [crack("a")]), tmp_path / "out"
    if compared_before:
        compare(dest, dest, out)
    (out / key).parent.mkdir(parents=True, exist_ok=True)
    with (out / key).open("ab") as file:
        file.write(b"my notes")
    before = contents(out)
    with pytest.raises(UsageError, match=f"{key}.* never replaced"):
        compare(dest, dest, out)
    assert contents(out) == before


def test_a_comparison_that_broke_off_can_be_run_again(tmp_path, monkeypatch):
    changes(tmp_path, [crack("a")], [crack("a")])
    write = LocalStore.write

    def full_disk(store, key, content):
        if key == "changes.csv":
            raise StoreError("the disk is full")
        write(store, key, content)

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(LocalStore, "write", full_disk)
        changes(tmp_path, [crack("a")], [crack("b", 80)])
    compare(tmp_path / "old", tmp_path / "new", tmp_path / "out")
    assert "grown" in (tmp_path / "out/changes.csv").read_text("utf-8")


def test_a_position_error_common_to_a_blade_makes_nothing_new(tmp_path):
    old, new = (
        [crack(f"{year}-{radius_m}", radius_m=radius_m + error_m) for radius_m in (8, 17, 30)]
        for year, error_m in ((1, 0), (2, 2.2))
    )
    assert [row["change"] for row in changes(tmp_path, old, new)] == ["stable"] * 3
