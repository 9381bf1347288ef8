import pytest

from bladeray.cli.main import main
from bladeray.cli.survey import run_and_print
from bladeray.datasets.farm import draw_farm
from bladeray.errors import BladerayError
from bladeray.storage.location import open_store
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["survey", *map(str, arguments)])
    return ended.value.code


def test_a_dry_run_shows_each_files_place_and_writes_nothing(tmp_path, capsys):
    farm = draw_farm(tmp_path, turbines=1, width_px=320, blades="A", sides=["PS"], stations=1)
    (photo,) = farm.photos
    (farm.source / photo.path).rename(farm.source / "card.JPG")
    (farm.source / "clip\x1b.mp4").write_bytes(b"video")
    out = tmp_path / "out"

    assert run(farm.source, "--out", out, "--turbines", farm.registry_csv, "--dry-run") == 0

    assert capsys.readouterr().out.splitlines()[1:] == [
        f"card.JPG\t{photo.turbine}\t-\t-\tgps\t-",
        "clip\\x1b.mp4\t-\t-\t-\t-\tskipped: a video",
    ]
    assert not out.exists()


@pytest.mark.usefixtures("without_ray")
def test_a_dry_run_ends_with_the_surveys_doubts_and_an_estimate(small_farm, capsys, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    TRIVIAL_MODEL.write(model := small_farm.out.with_name("model"))
    small_farm.put("Nordvik/T2/gone.jpg")
    small_farm.survey(model=model)
    (small_farm.source / "Nordvik/T2/gone.jpg").unlink()
    original = small_farm.put("Nordvik/T1/a.jpg")
    small_farm.put("Nordvik/T01/b.jpg")
    small_farm.put("Solberg/T1/copy.jpg", original.read_bytes())
    before = list(open_store(small_farm.out).list())

    assert run(small_farm.source, "--out", small_farm.out, "--dry-run") == 0

    printed = capsys.readouterr()
    assert list(open_store(small_farm.out).list()) == before
    assert printed.out.splitlines()[1] == "Nordvik/T01/b.jpg\tT01\t-\t-\tfolder\t-\tNordvik"
    totals, *doubts, estimate = printed.err.splitlines()
    assert totals.startswith("4 photos of 4 turbines at 2 sites")
    assert doubts == small_farm.survey(model=model).warnings and len(doubts) == 3
    assert estimate.startswith("Estimated time: about") and "3 new photos" in estimate


@pytest.mark.usefixtures("without_ray")
def test_a_survey_that_inspects_nothing_writes_its_report_and_fails(small_farm):
    small_farm.put("T1/sky.jpg", look="sky")
    small_farm.put("T1/cut.jpg", b"not a photo")
    with pytest.raises(BladerayError, match="No photo could be inspected"):
        run_and_print(
            small_farm.source, small_farm.out, model=TRIVIAL_MODEL, load_inspector=TrivialInspector
        )
    assert (small_farm.out / "index.html").exists()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 1, "There are no files in"),
        (["--pattern", "{tower}*"], 2, "{tower}"),
        (["--manifest", "absent.csv"], 2, "Cannot read absent.csv"),
        (["--workers", "0"], 2, "--workers"),
    ],
)
def test_exit_status_and_message(tmp_path, capsys, options, status, message):
    assert run(tmp_path / "photos", "--out", tmp_path / "out", *options) == status
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("without_ray")
def test_the_run_ends_with_the_worst_turbines_and_an_account_of_the_files(small_farm, capsys):
    small_farm.put("clean/a.jpg")
    small_farm.put("clean/b.jpg", b"not a photo")
    small_farm.put("[red]oily/a.jpg", look="stained")

    run_and_print(
        small_farm.source, small_farm.out, model=TRIVIAL_MODEL, load_inspector=TrivialInspector
    )

    printed = capsys.readouterr()
    assert printed.out.index("[red]oily") < printed.out.index("clean")
    assert "3 files: 2 inspected, 1 unreadable." in printed.out
    assert "runs on cpu" in printed.err
    assert "3 of 3 photos" in printed.err
    assert "a second, 0:00:00 left" in printed.err
