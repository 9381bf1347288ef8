import io
import random
import tarfile
import threading

import pytest

from bladeray.sources import tar_headers
from bladeray.sources.containers import members_of
from bladeray.sources.file import SourceFile
from bladeray.storage.local import LocalStore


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
