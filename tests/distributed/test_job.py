"""`ray job submit`, with the starter model, from a bucket to a bucket on two nodes."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.storage.location import open_store
from testkit.local_cluster import local_cluster

pytestmark = pytest.mark.cluster


def upload(location, photos):
    """Every other photo goes loose, and the rest into two zips. Returns their paths there."""
    store, names = open_store(location), sorted(photos)
    paths = names[::2]
    for name in paths:
        store.write(name, photos[name])
    for key, members in {"part1.zip": names[1::4], "day 2/part2.zip": names[3::4]}.items():
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name in members:
                archive.writestr(name, photos[name])
        store.write(key, content.getvalue())
        paths += [f"{key}/{name}" for name in members]
    return sorted(paths)


def read_photos(dest):
    store = open_store(dest)
    return pd.concat(pd.read_parquet(io.BytesIO(store.read(f.key))) for f in store.list("photos"))


@pytest.fixture
def submit(s3_bucket, pytestconfig):
    def run(*options):
        command = [Path(sys.executable).with_name("ray"), "job", "submit"]
        command += ["--address", cluster.job_address, "--runtime-env", "jobs/runtime-env.yaml"]
        command += ["--", sys.executable, "jobs/survey.py", f"{s3_bucket}/photos"]
        command += ["--out", f"{s3_bucket}/report", "--model", "scn", *options]
        job = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
        print(job.stdout, job.stderr)
        assert job.returncode == 0
        return job.stdout, read_photos(f"{s3_bucket}/report")

    with local_cluster(head_cpus=1, accepts_jobs=True) as cluster:
        cluster.add_node(num_cpus=1)
        yield run


def survey_by_pattern_then_manifest(submit, bucket, photos, turbine_of):
    paths = upload(f"{bucket}/photos", photos)
    log, by_pattern = submit("--pattern", "{turbine}Blade{blade}*")
    assert "2 workers" in log
    assert sorted(by_pattern.path) == paths
    assert set(by_pattern.status) <= {"inspected", "no_blade"}

    rows = [f"{name},{turbine}" for name, turbine in turbine_of.items()]
    open_store(bucket).write("manifest.csv", "\n".join(["path,turbine", *rows]).encode())
    log, by_manifest = submit("--manifest", f"{bucket}/manifest.csv")
    assert "no model is loaded" in log
    assert sorted(by_manifest.path) == paths
    assert [turbine_of[Path(path).name] for path in by_manifest.path] == list(by_manifest.turbine)
    return by_pattern, by_manifest


def test_the_drawn_farm(submit, s3_bucket, tmp_path):
    farm = draw_farm(tmp_path, turbines=3, width_px=480, blades="AB", sides=["PS"], stations=2)
    names = [f"{each.turbine}Blade{each.blade}{n}.JPG" for n, each in enumerate(farm.photos)]
    names[0] = "unnamed.JPG"
    truth = dict(zip(names, farm.photos, strict=True))
    photos = {name: (farm.source / each.path).read_bytes() for name, each in truth.items()}
    turbine_of = {name: each.turbine for name, each in truth.items()}

    by_pattern, _ = survey_by_pattern_then_manifest(submit, s3_bucket, photos, turbine_of)

    assert list(by_pattern[by_pattern.turbine.isna()].path.str.endswith("unnamed.JPG")) == [True]
    for row in by_pattern.dropna(subset="turbine").itertuples():
        drawn = truth[Path(row.path).name]
        assert (row.turbine, row.blade) == (drawn.turbine, drawn.blade)


def test_a_campaign_of_two_sites_needs_only_its_registry(submit, s3_bucket, tmp_path):
    farm = draw_farm(tmp_path, turbines=3, width_px=480, blades="AB", sides=["PS"], stations=1)
    # The first two turbines stand in for Nordvik, and the third for Süd.
    names = [("Nordvik", "WTG-01"), ("Nordvik", "WTG-02"), ("Süd", "WTG-01")]
    rows = [
        f"{site};{name};{each.latitude};{each.longitude}"
        for (site, name), each in zip(names, farm.registry, strict=True)
    ]
    store = open_store(s3_bucket)
    store.write("turbines.csv", "\n".join(["Wind farm;WTG;Lat;Lon", *rows]).encode("utf-8-sig"))
    folders = ["Nordvik/WTG-01/Blade A", "NORDVIK/wtg_01/B", "Nordvik/WTG 02/A", "card 2/DCIM"]
    zipped = ["wtg01/blade_a", "WTG-01/Blade B"]
    photos = [(farm.source / each.path).read_bytes() for each in farm.photos]
    for folder, photo in zip(folders, photos[:4], strict=True):
        store.write(f"photos/{folder}/DJI_0001.JPG", photo)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for folder, photo in zip(zipped, photos[4:], strict=True):
            archive.writestr(f"{folder}/DJI_0001.JPG", photo)
    store.write("photos/Su\u0308d.zip", content.getvalue())

    log, found = submit("--turbines", f"{s3_bucket}/turbines.csv")

    assert sorted(zip(found.site, found.turbine, strict=True)) == sorted(names * 2)
    assert found.conflict.isna().all() and "wtg_01 as WTG-01" in log
    assert found.blade.value_counts().to_dict() == {"A": 3, "B": 2}


def test_real_photos(real_data, submit, s3_bucket):
    photos = {file.name: file.read_bytes() for file in (real_data / "fleet/images/val").iterdir()}
    groups = pd.read_csv(real_data / "fleet/groups.csv", dtype=str)
    groups = groups[groups.file.str.startswith("images/val/")]
    turbine_of = {Path(row.file).name: row.group for row in groups.itertuples()}

    by_pattern, by_manifest = survey_by_pattern_then_manifest(submit, s3_bucket, photos, turbine_of)

    assert (len(by_pattern), by_pattern.turbine.isna().sum()) == (78, 15)
    assert by_manifest.turbine.nunique() == 39
