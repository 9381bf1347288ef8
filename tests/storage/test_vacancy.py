"""Commands that write a folder leave the user's files in it alone."""

import numpy as np
import pytest

from bladeray.cli.main import main
from bladeray.errors import UsageError
from bladeray.experiments.sweep.results import claim_sweep
from bladeray.inspection.export import export_model
from bladeray.models.folder import read_model
from bladeray.storage.location import open_store


def test_a_sweep_replaces_only_its_own_files(tmp_path):
    store = open_store(tmp_path)
    store.write("tables.md", b"mine")
    with pytest.raises(UsageError, match=r"tables\.md was not written"):
        claim_sweep(store, {"epochs": 1}, overwrite=True)
    store.delete("tables.md")
    claim_sweep(store, {"epochs": 1}, overwrite=False)
    for name in ("model.json", "weights.safetensors", "training/curves.png", "notes.txt"):
        store.write(f"runs/a/{name}", b"")
    claim_sweep(store, {"epochs": 2}, overwrite=True)
    assert [file.key for file in store.list("runs")] == ["runs/a/notes.txt"]


def test_a_comparison_of_classifiers_spares_a_plot_of_the_same_name(tmp_path, capsys):
    (tmp_path / "tsne.png").write_text("mine")
    with pytest.raises(SystemExit):
        main(["experiment", "classifiers", "photos", "--out", str(tmp_path), "--overwrite"])
    assert "tsne.png was not written" in capsys.readouterr().err


def test_exporting_a_model_spares_another_programs_export_json(tmp_path):
    (tmp_path / "export.json").write_text("{}")
    pixels = np.zeros((24, 32, 3), np.uint8)
    with pytest.raises(UsageError, match=r"export\.json was not written"):
        export_model(read_model("blade-mask"), open_store(tmp_path), pixels, batch=1, opset=17)
    assert [file.name for file in tmp_path.iterdir()] == ["export.json"]
