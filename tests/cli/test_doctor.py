import pytest

from bladeray.cli.main import main
from bladeray.distributed import cluster
from bladeray.inspection.cascade.pipeline import CascadeInspector
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime.backend import cuda_problem
from bladeray.models.backbone import FOLDER_VARIABLE
from testkit.trivial_model import tiny_photo

needs_no_gpu = pytest.mark.skipif(not cuda_problem(), reason="needs a machine with no usable GPU")


@pytest.fixture
def alone(monkeypatch):
    monkeypatch.setattr(cluster, "has_cluster_to_join", lambda: False)


def doctor(capsys, *arguments):
    with pytest.raises(SystemExit) as exit:
        main(["doctor", *map(str, arguments)])
    return exit.value.code, capsys.readouterr().out


def test_the_default_model_finds_what_was_drawn(alone, tmp_path, capsys):
    (tmp_path / "a.jpg").write_bytes(tiny_photo(0))
    status, printed = doctor(capsys, tmp_path, "--out", tmp_path / "report", "--device", "cpu")
    assert status == 0, printed
    assert "finds crack, lightning, paint_off where they were drawn" in printed
    assert "All 5 checks passed" in printed
    assert [each.name for each in tmp_path.iterdir()] == ["a.jpg"]


def test_a_model_that_finds_nothing_fails(alone, monkeypatch, capsys):
    monkeypatch.setattr(CascadeInspector, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(CascadeInspector, "inspect", lambda *_: Inspection("inspected", 1, 1, None))
    status, printed = doctor(capsys, "--device", "cpu")
    assert (status, "does not find the crack or lightning or paint_off" in printed) == (1, True)


@needs_no_gpu
def test_every_failure_is_shown_with_its_remedy(alone, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    status, printed = doctor(capsys, tmp_path / "absent", "--device", "cuda")
    assert (status, printed.count("FAILED")) == (1, 3)
    assert "driver" in printed
    assert "Fetch model.safetensors" in printed


@needs_no_gpu
@pytest.mark.cluster
def test_on_a_cluster_a_worker_is_held_to_the_gpus_that_it_declares(shared_ray, tmp_path, capsys):
    (tmp_path / "a.jpg").write_bytes(tiny_photo(0))
    status, printed = doctor(capsys, tmp_path)
    worker = printed.partition("CPU, 2 GPU)")[2]
    assert (status, worker.count("FAILED")) == (1, 1), printed
    assert "FAILED  Device: The GPU cannot be used" in worker
    assert "where they were drawn" in worker
    assert "Read a.jpg" in worker
