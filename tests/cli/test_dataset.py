import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from bladeray.cli.main import main
from bladeray.datasets.contact_sheet import save_sheet
from bladeray.datasets.formats.writing import write_dataset
from bladeray.datasets.labelled import read_any
from bladeray.datasets.leaks.fingerprints import silently
from bladeray.storage.location import open_store
from tests.fixtures.scenes import save, scene


@pytest.fixture
def data(tmp_path):
    """Eight scenes in train. Val has the first mirrored, the second as it is, and a new one."""
    root = tmp_path / "data"
    val = [ImageOps.mirror(scene(0)), scene(1), scene(8)]
    for split, images in {"train": map(scene, range(8)), "val": val}.items():
        (root / "labels" / split).mkdir(parents=True)
        for number, image in enumerate(images):
            save(image, root / f"images/{split}/{number}.jpg")
            (root / f"labels/{split}/{number}.txt").write_text(f"{number % 2} .5 .5 .25 .125\n")
    (root / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [rust, <é&>]")
    return root


@pytest.fixture
def run(capsys):
    def command(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["dataset", *map(str, arguments)])
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output.err if status else output.out

    return command


@pytest.fixture
def check(run, tmp_path):
    return lambda data: json.loads(run("check", data, "--json", "--sheet", tmp_path / "sheet.png"))


def test_check_counts_and_finds_leaks_on_both_sides(data, check, run, tmp_path):
    found = check(data)
    assert (found["files"], found["boxes"], found["problems"]) == (11, 11, [])
    assert found["classes"]["rust"] == {"train": 4, "val": 2}
    assert found["box_sizes"]["rust"]["height_px"] == [32, 32, 32]
    assert found["leaked"] == [f"images/{x}/{n}.jpg" for x in ("train", "val") for n in (0, 1)]
    assert [leak["reason"] for leak in found["leaks"]] == ["copy", "identical"] * 2
    assert Image.open(found["sheet"]).height > 900
    assert "Leaked files: 4" in run("check", data, "--sheet", tmp_path / "sheet.jpg")


@pytest.mark.parametrize("name", ["sheet.jpg", "sheet.png"])
def test_a_sheet_replaces_only_an_earlier_sheet(run, tmp_path, name):
    save(scene(0), sheet := tmp_path / name)
    assert "not an earlier contact sheet" in run("check", tmp_path, "--sheet", sheet, status=2)
    save_sheet(scene(0), sheet)
    assert "does not exist" in run("check", tmp_path / "absent", "--sheet", sheet, status=1)


def test_check_lists_every_fault_instead_of_stopping(data, check):
    rows = ["0 .5 .5 .2 .2", "7 .5 .5 .2 .2", "0 .5 .5 .2 .2", "1 .5 .5 .001 .2"]
    (data / "labels/train/2.txt").write_text("\n".join(rows))
    (data / "labels/train/3.txt").write_text(rows[0], encoding="utf-16")
    (data / "labels/train/lost.txt").write_text(rows[0])
    (data / "images/train/4.jpg").write_text("no photo")
    cut = data / "images/train/5.jpg"
    cut.write_bytes(cut.read_bytes()[:3000])
    places = sorted(problem.split(" ")[0].rstrip(":") for problem in check(data)["problems"])
    assert places == [
        *(f"images/train/{number}.jpg" for number in (4, 5)),
        *(f"labels/train/2.txt:{line}" for line in (2, 3, 4)),
        "labels/train/3.txt",
        "labels/train/lost.txt",
    ]


@pytest.mark.parametrize("form", ["yolo", "coco", "voc", "folders", "masks"])
def test_a_split_keeps_format_photos_and_labels_and_does_not_leak(data, run, check, form, tmp_path):
    mask = tmp_path / "mask.png"
    save(Image.fromarray(np.tri(256, dtype=np.uint8)), mask)
    dataset = replace(read_any(data), format=form)
    dataset.photos = [replace(photo, mask_path=mask) for photo in dataset.photos]
    write_dataset(dataset, open_store(source := tmp_path / "source"), silently)
    (source / "groups.csv").unlink()
    run("split", source, "--out", tmp_path / "new", "--val", 0.3, "--test", 0.2)

    def content(folder):
        return sorted(
            (photo.path.read_bytes(), [(x.name, x.box.round(4).tolist()) for x in photo.labels])
            for photo in read_any(folder).photos
        )

    assert content(tmp_path / "new") == content(source if form in ("folders", "masks") else data)
    found = check(tmp_path / "new")
    assert (found["format"], found["leaked"], found["problems"]) == (form, [], [])
    sizes = [found["splits"][name]["files"] for name in ("train", "val", "test")]
    assert sizes == pytest.approx([5.5, 3.3, 2.2], abs=1)
    assert all(count for each in found["classes"].values() for count in each.values())


def test_a_split_refuses_to_touch_what_exists(data, run, tmp_path):
    assert "inside" in run("split", data, "--out", data / "new", status=2)
    assert "not empty" in run("split", data, "--out", tmp_path, status=2)
    assert "add up" in run("split", data, "--out", tmp_path / "new", "--val", 20, status=2)
    rows = "".join(f"{number}.jpg,one\n" for number in range(8))
    (data / "groups.csv").write_text(f"file,group\n{rows}")
    assert "1 group(s)" in run("split", data, "--out", tmp_path / "new", status=1)
    assert not (tmp_path / "new").exists()


def test_renamed_real_copies_leak_and_other_turbines_do_not(real_data, check, tmp_path):
    train = sorted((real_data / "fleet/images/train").iterdir())[:24]
    others = sorted((real_data / "fleet/images/val").iterdir())[:8]
    for number, path in enumerate([*train, *others]):
        folder = tmp_path / "set" / ("train" if number % 3 and number < 24 else "val") / "blade"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{number * 7 % 32}.jpg")
    leaked = {int(Path(file).stem) for file in check(tmp_path / "set")["leaked"]}
    assert leaked == {number * 7 % 32 for number in range(24)}
