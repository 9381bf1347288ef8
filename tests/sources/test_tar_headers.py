import io
import random
import tarfile
import threading
from dataclasses import replace

import pytest

from bladeray.sources import containers, tar_headers
from bladeray.sources.containers import members_of
from bladeray.sources.file import SourceFile
from bladeray.sources.tar_index import TarIndexes
from bladeray.storage.local import LocalStore
from testkit.trivial_model import tiny_photo


class CountingStore(LocalStore):
    serial_reads = 0

    def read(self, *arguments):
        self.serial_reads += threading.current_thread() is threading.main_thread()
        return super().read(*arguments)


def tar_of(contents, format):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=format) as archive:
        for number, content in enumerate(contents):
            entry = tarfile.TarInfo(f"Süd/{'long' * (number % 40)}{number}.jpg")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
@pytest.mark.parametrize("oddity", [None, "a tar inside", "cut"])
def test_a_large_tar_is_listed_the_same_with_few_reads_in_a_row(
    tmp_path, monkeypatch, format, oddity
):
    rng = random.Random(0)
    contents = [rng.randbytes(rng.randrange(5000, 20_000)) for _ in range(200)]
    if oddity == "a tar inside":
        contents[100] = tar_of(contents[:40], format)
    content = tar_of(contents, format)[: -100_000 if oddity == "cut" else None]
    (tmp_path / "a.tar").write_bytes(content)
    tar = SourceFile("a.tar", "a.tar", len(content), "1")
    one_by_one, at_once = CountingStore(tmp_path), CountingStore(tmp_path)
    wanted = members_of(one_by_one, tar)
    monkeypatch.setattr(tar_headers, "_SHORTEST_STRETCH_BYTES", 100_000)
    assert members_of(at_once, tar) == wanted
    assert one_by_one.serial_reads > 180
    assert at_once.serial_reads < 20


@pytest.mark.parametrize("change", [None, "another version", "damaged index", "overwrite", "cut"])
def test_a_whole_tar_is_listed_once_until_it_changes(tmp_path, change):
    content = tar_of([bytes(5000)] * 5, tarfile.PAX_FORMAT)[: 20_000 if change == "cut" else None]
    (tmp_path / "a.tar").write_bytes(content)
    tar, dest = SourceFile("a.tar", "a.tar", len(content), "1"), LocalStore(tmp_path / "dest")
    members_of(LocalStore(tmp_path), tar, None, TarIndexes(dest, "tars"))
    if change == "another version":
        tar = replace(tar, version="2")
    if change == "damaged index":
        (index,) = dest.list()
        dest.write(index.key, dest.read(index.key)[:-9])
    store, indexes = CountingStore(tmp_path), TarIndexes(dest, "tars", change == "overwrite")
    assert members_of(store, tar, None, indexes) == members_of(LocalStore(tmp_path), tar)
    assert (store.serial_reads == 0) == (change is None)


def test_a_second_survey_does_not_list_its_tar(small_farm, monkeypatch):
    small_farm.put("T1.tar", tar_of(map(tiny_photo, range(3)), tarfile.PAX_FORMAT))
    small_farm.survey()
    monkeypatch.delattr(containers, "_tar_entries")
    assert small_farm.survey().counts["read_in_this_run"] == 0
    assert list(small_farm.column("status").values()) == ["inspected"] * 3
