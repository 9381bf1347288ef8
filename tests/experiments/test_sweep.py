import io

import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from bladeray.cli.main import main
from bladeray.errors import BladerayError, UsageError
from bladeray.experiments.sweep import run as one_run
from bladeray.experiments.sweep.models import parse_model
from bladeray.experiments.sweep.plan import plan_sweep
from bladeray.experiments.sweep.plots import budget_png, classes_png
from bladeray.experiments.sweep.results import RunResult, claim_sweep, read_results
from bladeray.experiments.sweep.settings import sweep_settings
from bladeray.experiments.sweep.summary import families
from bladeray.experiments.sweep.tables import budget_table, results_parquet, tables_markdown
from bladeray.models.folder import read_model
from bladeray.storage.location import open_store
from tests.fixtures.labelled import draw_boxes, list_groups


@pytest.fixture
def data(tmp_path):
    return list_groups(draw_boxes(tmp_path / "data", train=20, val=4))


def planned(data, **chosen):
    return plan_sweep(sweep_settings(data=str(data), out=str(data.parent / "out"), **chosen))


@pytest.mark.parametrize(
    ("text", "paper", "name"),
    [
        ("BladeYOLO", False, "bladeyolo-n"),
        ("bladeyolo-s:mamba+detail", False, "bladeyolo-s"),
        ("bladeyolo:mamba+style", False, "bladeyolo-n:style+mamba"),
        ("bladeyolo:pretrained+detail", False, "bladeyolo-n"),
        ("bladeyolo:detail", False, "bladeyolo-n:detail"),
        ("bladeyolo:none", False, "bladeyolo-n:none"),
        ("bladeyolo", True, "bladeyolo-l"),
        ("bladeyolo:detail+mamba", True, "bladeyolo-l:detail+mamba"),
        ("yolo", True, "yolo12l"),
    ],
)
def test_each_network_has_one_name(text, paper, name):
    assert parse_model(text, paper=paper).name == name
    assert parse_model(name, paper=paper) == parse_model(text, paper=paper)


@pytest.mark.parametrize(
    "chosen",
    [
        {"models": ["resnet"]},
        {"models": ["bladeyolo:wings"]},
        {"models": ["bladeyolo:"]},
        {"models": ["bladeyolo-s:detail+pretrained"]},
        {"budgets": [0]},
        {"budgets": ["ten"]},
        {"budgets": [float("nan")]},
        {"seeds": range(500)},
        {"input_px": 100},
    ],
)
def test_wrong_settings_are_refused_before_any_run(data, chosen):
    with pytest.raises(UsageError):
        planned(data, **chosen)


def test_every_model_learns_the_same_photos_and_none_that_is_scored(data):
    runs = planned(data, budgets=[50, 20], seeds=[0, 1], models=["yolo", "bladeyolo", "scn"]).runs
    assert len({run.name for run in runs}) == 12
    subsets = {(run.budget_percent, run.seed, *run.learnt) for run in runs}
    assert sorted(len(each) - 2 for each in subsets) == [4, 4, 10, 10]
    assert all(len(run.scored) == 4 and run.scored.keys().isdisjoint(run.learnt) for run in runs)


def test_training_photos_that_leak_into_val_are_left_out(data):
    groups = (data / "groups.csv").read_text()
    (data / "groups.csv").write_text(groups.replace(",train3\n", ",val0\n"))
    plan = planned(data, budgets=[100])
    assert len(plan.runs[0].learnt) == 19
    assert "1 training photos are left out" in plan.notes[-1]


def test_without_a_val_split_photos_are_set_aside(tmp_path):
    (run, *_) = planned(list_groups(draw_boxes(tmp_path / "data", train=20)), budgets=[100]).runs
    assert (len(run.learnt), len(run.scored)) == (16, 4)
    assert run.scored.keys().isdisjoint(run.learnt)


def test_the_ablation_adds_one_module_at_a_time_on_the_same_views(data):
    chosen = {"budgets": [10], "seeds": [0], "cached_views": 2}
    runs = planned(data, ablation=True, models=["bladeyolo-s"], **chosen).runs
    first, *others = [run.detector_settings() for run in runs]
    assert first.architecture == {"variant": "yolo12s"}
    switches = ("style_injector", "detail_branch", "cross_mamba")
    assert [sum(each.architecture[x] for x in switches) for each in others] == [0, 1, 2, 3]
    assert not others[0].cached_views


def test_only_the_ablations_last_row_starts_from_drawn_damage(data):
    runs = planned(data, ablation=True, budgets=[10], seeds=[0]).runs
    assert [run.detector_settings().starts_from_drawn_damage for run in runs] == [0] * 5 + [1]


def test_a_folder_takes_more_runs_but_not_other_settings_or_labels(data):
    store = open_store(data.parent / "out")
    plan = planned(data, epochs=2)
    claim_sweep(store, plan.resume_key, overwrite=False)
    RunResult.of(plan.runs[0], "done").write(store)
    claim_sweep(
        store, planned(data, epochs=2, seeds=[7], models=["scn"]).resume_key, overwrite=False
    )
    with pytest.raises(UsageError, match="differs in epochs"):
        claim_sweep(store, planned(data, epochs=3).resume_key, overwrite=False)
    (data / "labels/val/val0.txt").write_text("")
    with pytest.raises(UsageError, match="differs in data"):
        claim_sweep(store, planned(data, epochs=2).resume_key, overwrite=False)
    assert len(read_results(store)) == 1
    claim_sweep(store, planned(data, epochs=3).resume_key, overwrite=True)
    assert read_results(store) == []


def test_someone_elses_runs_folder_is_never_cleared(tmp_path):
    store = open_store(tmp_path)
    store.write("runs/mine/weights", b"precious")
    with pytest.raises(UsageError, match="not a sweep's"):
        claim_sweep(store, {}, overwrite=True)
    store.write("sweep.json", b'{"another": "tool"}')
    with pytest.raises(BladerayError, match="not a sweep's"):
        claim_sweep(store, {}, overwrite=True)
    assert store.read("runs/mine/weights") == b"precious"


def test_a_run_that_was_cut_off_while_scoring_is_not_trained_again(data, monkeypatch):
    quick = {"input_px": 64, "epochs": 1, "mask": "none", "tile_px": 0}
    plan = planned(data, models=["yolo11n"], budgets=[20], seeds=[0], **quick)
    (run,), store = plan.runs, open_store(data.parent / "out")
    claim_sweep(store, plan.resume_key, overwrite=False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(one_run, "evaluate_dataset", lambda *_, **__: 1 / 0)
        one_run.do_run(run, torch.device("cpu"))
    monkeypatch.setattr(one_run, "fit", None)
    one_run.do_run(run, torch.device("cpu"))
    (result,) = read_results(store)
    assert (result.status, result.photos, [*result.class_scores]) == ("done", 4, ["rust", "chip"])
    assert result.started_from == "scratch"
    assert 2e6 < result.parameters < 3e6
    card = read_model(run.out).card
    assert (card.training["photos"], card.view.tile_px) == (4, 0)


def test_tables_and_plots_give_the_mean_and_spread_over_seeds(data):
    plan = planned(data, budgets=[10, 100], seeds=[0, 1], models=["yolo", "scn"])
    runs = {(run.model.name, run.budget_percent, run.seed): run for run in plan.runs}
    detector = {"map50_95": 0.1, "parameters": 2_600_000, "gflops": 6.5, "started_from": "a.pt"}
    detector["cpu_seconds"] = 90
    detector["class_scores"] = {"<b>|$x^": 0.5}
    results = [
        RunResult.of(runs["yolo11n", 10, 0], "done", map50=0.2, **detector),
        RunResult.of(runs["yolo11n", 10, 1], "done", map50=0.4, **detector),
        RunResult.of(runs["yolo11n", 100, 0], "done", map50=0.7, **detector),
        RunResult.of(runs["yolo11n", 100, 1], "failed", reason="It diverged"),
        RunResult.of(runs["scn", 10, 0], "done", balanced_accuracy=0.8, macro_f1=0.6),
    ]
    detectors, classifiers = families(results)
    assert budget_table(detectors) == [
        ["Model", "10% (2 photos)", "100% (20 photos)", "Started from"],
        ["yolo11n", "30.0 ± 14.1 / 10.0 ± 0.0", "70.0 / 10.0", "a.pt"],
    ]
    assert budget_table(classifiers)[1] == ["scn", "80.0 / 60.0", "–"]
    text = tables_markdown(results, [])
    assert r"| \<b\>\|\$x^ |" in text
    assert "| 2.6 M | 6.5 | 1.5 | a.pt |" in text
    assert "It diverged" in text
    table = pq.read_table(io.BytesIO(results_parquet(results)))
    assert table["map50"].to_pylist() == [0.2, 0.4, 0.7, None, None]
    for draw in (budget_png, classes_png):
        assert Image.open(io.BytesIO(draw([detectors, classifiers]))).width > 500


def test_a_dry_run_lists_the_runs_and_writes_nothing(data, capsys):
    out = data.parent / "out"
    with pytest.raises(SystemExit) as stop:
        main(["sweep", str(data), "--out", str(out), "--budgets", "10%, 50", "--dry-run"])
    assert stop.value.code == 0
    assert capsys.readouterr().out.count("to do") == 12
    assert not out.exists()
