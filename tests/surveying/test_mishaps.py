"""Runs of ordinary mishaps lose no defect or verdict, and change none of the user's files."""

import random
import shutil
from contextlib import suppress

import pytest

from bladeray.review.session import ReviewSession
from bladeray.sources.assignment.names import name_key
from testkit.trivial_model import tiny_photo

pytestmark = pytest.mark.usefixtures("without_ray")

STEPS = 7
PLACES = ["for client", "day 2/{}", "{}", "{}/Blade B", "{}/reflight", ""]
LAYOUTS = {
    "one farm": (["T1", "T2"], {}),
    "two sites": (["Nordvik/T1", "Nordvik/T2", "Solberg/T1"], {}),
    "a registry": (["Nordvik/T1", "Solberg/T1"], {"turbines": "turbine\nT1\nT2"}),
    "a pattern": (["Nordvik/T1", "Solberg/T1"], {"pattern": "{site}/{turbine}/..."}),
}


class User:
    def __init__(self, farm, turbines, seed):
        self.farm, self.turbines, self.random = farm, turbines, random.Random(seed)
        self.shelf = farm.source.with_name("unmounted")
        self.serial_of = {}
        """Of every path that a photo has ever had."""
        for turbine in turbines:
            self.add(f"{turbine}/Blade A")
        self.add("T9")  # It stays mounted, so that there is always something to survey.

    def add(self, folder):
        serial = len(self.serial_of)
        self.farm.put(f"{folder}/{serial}.jpg", tiny_photo(serial, "stained"))
        self.note_paths()

    def note_paths(self):
        for file in self.farm.source.rglob("*.jpg"):
            path = file.relative_to(self.farm.source).as_posix()
            self.serial_of[path] = int(file.stem.partition(" ")[0])

    def pick(self, pattern, is_wanted=lambda _: True):
        found = [each for each in self.farm.source.glob(pattern) if "T9" not in each.parts]
        return self.random.choice(sorted(filter(is_wanted, found)) or [None])

    def copy(self, transfer=shutil.copy2):
        if photo := self.pick("**/*.jpg"):
            folder = self.random.choice(PLACES).format(self.random.choice(self.turbines))
            (self.farm.source / folder).mkdir(parents=True, exist_ok=True)
            transfer(photo, self.farm.source / folder / f"{photo.stem} {len(self.serial_of)}.jpg")

    def move(self):
        self.copy(shutil.move)

    def unmount(self):
        if folder := self.pick("*", lambda each: each.is_dir()):
            shutil.copytree(folder, self.shelf / folder.name, dirs_exist_ok=True)
            shutil.rmtree(folder)

    def restore(self):
        if self.shelf.exists():  # As from a backup, with new times.
            shutil.copytree(
                self.shelf, self.farm.source, dirs_exist_ok=True, copy_function=shutil.copy
            )
            shutil.rmtree(self.shelf)

    def rename(self):
        if folder := self.pick("**/[Tt][12]"):
            with suppress(OSError):
                folder.rename(folder.with_name(self.random.choice(["t1", "T-2", "T01", "T3"])))

    def interrupt(self):
        def stop(done, total):
            raise KeyboardInterrupt

        for _ in range(2):
            self.add(self.random.choice(self.turbines))
        with pytest.raises(KeyboardInterrupt):
            self.farm.survey(on_progress=stop)

    def defects(self):
        """Each with whether it has a verdict. A turbine may come to be spelt another way."""
        return {
            (row["site"], name_key(row["turbine"]), self.serial_of[row["path"]]): row["confirmed"]
            for row in self.farm.rows("findings")
            if row["turbine"]
        }

    def files(self):
        theirs = [*self.farm.source.rglob("*.jpg"), self.farm.out / "turbines/notes.txt"]
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in theirs}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_mishap_loses_anything(small_farm, tmp_path, layout, seed):
    turbines, options = LAYOUTS[layout]
    if "turbines" in options:
        (tmp_path / "farm.csv").write_text(options["turbines"])
        options = {"turbines": tmp_path / "farm.csv"}
    user = User(small_farm, turbines, f"{layout} {seed}")
    small_farm.survey(**options)
    (small_farm.out / "turbines/notes.txt").write_text("mine")
    session = ReviewSession(small_farm.out, "ana")
    session.judge([item.spot.id for item in session.queue.items[::2]], "confirmed")
    session.keep_up()
    had = user.defects()
    assert any(had.values())

    mishaps = [user.copy, user.move, user.unmount, user.restore, user.rename, user.interrupt]
    for _ in range(STEPS):
        for mishap in user.random.choices(mishaps, k=2):
            mishap()
            user.note_paths()
        before = user.files()
        summary = small_farm.survey()
        has = user.defects()
        assert had.items() <= has.items()
        assert user.files() == before
        missing = [
            row for row in small_farm.rows() if not (small_farm.source / row["path"]).exists()
        ]
        assert bool(missing) == any("now missing" in each for each in summary.warnings)
        had = has
