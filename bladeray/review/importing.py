"""`bladeray import labels`: what was corrected in another tool becomes verdicts."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import xxhash

from bladeray.datasets.labelled import local_copy, read_dataset
from bladeray.datasets.labels import Dataset, Label, LabelledPhoto
from bladeray.errors import BladerayError, UsageError
from bladeray.records.ledger import CatalogueRow
from bladeray.records.reviewed import Item
from bladeray.report.rules import plain_label
from bladeray.report.verdicts import Shape, Verdict
from bladeray.review import corrections
from bladeray.review.baselines import Baseline, ExportedBox, read_baselines, write_baseline
from bladeray.review.box_changes import BoxChange, ReturnedBox, box_changes, is_same_shape
from bladeray.review.export_folder import ABOUT_FILE, COCO_FILE, CONFIG_FILE, DIGEST_LENGTH
from bladeray.review.naming import class_named, is_rejection
from bladeray.review.reviewed_photos import boxed
from bladeray.review.session import ReviewSession
from bladeray.storage.location import Location

_DIGEST_IN_NAME = re.compile(rf"(?<![0-9a-f])[0-9a-f]{{{DIGEST_LENGTH}}}(?![0-9a-f])")


@dataclass
class Imported:
    counts: Counter[str] = field(default_factory=Counter)
    conflicts: list[str] = field(default_factory=list)
    """The photo of each change that was left out, as the review has changed that finding too."""
    missing: list[str] = field(default_factory=list)
    """The photo of each box that did not come back, and that may not have been deleted."""
    strangers: list[str] = field(default_factory=list)
    """The names of photos that are not the survey's."""
    key: str | None = None
    """Of the one verdict file that holds it all."""


@dataclass(frozen=True)
class _Comparison:
    baseline: Baseline
    changes: dict[CatalogueRow, list[BoxChange]]
    strangers: list[str]
    complete_classes: set[str]
    """Those of which a missing box was deleted. A faulty label may be of any."""

    @property
    def size(self) -> int:
        return sum(map(len, self.changes.values()))


def import_labels(
    session: ReviewSession,
    data: Location,
    *,
    checked: bool = False,
    skip_bad_labels: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Boxes that came back as they went stay as they are, unless the photos were `checked`."""
    comparison = _read_and_compared(session, data, skip_bad_labels)
    result, verdicts = Imported(strangers=comparison.strangers), []
    for photo, changes in comparison.changes.items():
        result.counts["photos"] += 1
        items = {x.spot.id: x for x in session.items_in(photo)} if changes or checked else {}
        for change in changes:
            before, after = change
            if (
                before
                and not after
                and plain_label(before.label) not in comparison.complete_classes
            ):
                result.missing.append(photo.path)
            elif (made := _verdicts(session, photo, items, change)) is None:
                result.conflicts.append(photo.path)
            else:
                result.counts[_kind(change)] += bool(made)
                verdicts += made
        if checked:
            changed = {x for change in changes if change.before for x in change.before.versions}
            boxes = comparison.baseline.photos[photo.digest]
            kept = [
                items[x] for box in boxes for x in box.versions if x in items and x not in changed
            ]
            confirmed = [session.confirmed(x) for x in kept if x.spot.decision == "open"]
            result.counts["confirmed"] += len(confirmed)
            verdicts += confirmed
    unchecked = [x for x in comparison.changes if x.digest not in session.log.review.checks]
    checks = [corrections.checked(session, photo) for photo in unchecked if checked]
    if (verdicts or checks) and not dry_run:
        result.key = session.save(verdicts, checks)
        write_baseline(session.store, _updated(session, comparison, verdicts, result.key))
    return result


def _read_and_compared(
    session: ReviewSession, data: Location, skip_bad_labels: bool
) -> _Comparison:
    path = local_copy(data)
    # An export holds its labels twice, and either copy may have been edited.
    copies = [path / CONFIG_FILE, path / COCO_FILE]
    copies = copies if all(each.is_file() for each in copies) else [path]
    datasets = [
        read_dataset(x, skip_bad_labels=skip_bad_labels, photos_needed=False) for x in copies
    ]
    comparisons = [_compared(session, each, _export_id(path)) for each in datasets]
    if len(comparisons) > 1 and all(each.size for each in comparisons):
        raise UsageError(f"Both {copies[0]} and {copies[1]} were changed: name the one to import")
    return max(comparisons, key=lambda each: each.size)


def _export_id(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return str(json.loads((folder / ABOUT_FILE).read_bytes())["export_id"])
    return None


def _compared(session: ReviewSession, dataset: Dataset, export_id: str | None) -> _Comparison:
    """With the export that it is most like. A photo that none held is compared as it stands."""
    photos, strangers = _survey_photos(session, dataset)
    classes = session.classes
    returned = {row: _boxes(session, row, photo, classes) for row, photo in photos.items()}
    known = {plain_label(each) for each in dataset.classes} if not dataset.problems else set()
    baselines = [*read_baselines(session.store, session.log, export_id)]
    comparisons = []
    for baseline in baselines or [Baseline(export_id="", photos={})]:
        exported = dict(baseline.photos)
        for row in photos:
            if row.digest not in exported:
                exported[row.digest] = _present(session.items_in(row))
        changes = {row: box_changes(exported[row.digest], boxes) for row, boxes in returned.items()}
        whole = baseline.model_copy(update={"photos": exported})
        missing = len(exported) - len(baseline.photos)
        comparisons.append((missing, _Comparison(whole, changes, strangers, known)))
    return min(comparisons, key=lambda each: (each[0], each[1].size))[1]


def _survey_photos(
    session: ReviewSession, dataset: Dataset
) -> tuple[dict[CatalogueRow, LabelledPhoto], list[str]]:
    """By the digest in an exported name, or else by the file's bytes. In the survey's order."""
    rows = session.photos.by_digest
    by_start = {digest[:DIGEST_LENGTH]: row for digest, row in rows.items()}
    found: dict[CatalogueRow, LabelledPhoto] = {}
    strangers = []
    for photo in dataset.photos:
        starts = _DIGEST_IN_NAME.findall(photo.path.name)
        row = next((by_start[each] for each in starts if each in by_start), None)
        if row is None and photo.path.is_file():
            row = rows.get(xxhash.xxh3_128_hexdigest(photo.path.read_bytes()))
        if row is None:
            strangers.append(photo.path.name)
        elif row in found:
            raise UsageError(f"{found[row].path} and {photo.path} are both {row.path}: remove one")
        elif photo.label_file or dataset.format == "yolo":
            found[row] = photo
    if not found:
        raise BladerayError(
            f"No labelled photo in {dataset.root} is from the survey in {session.store.location}. "
            "Keep the names that `bladeray export labels` gave them"
        )
    return {row: found[row] for row in rows.values() if row in found}, strangers


def _boxes(
    session: ReviewSession, row: CatalogueRow, photo: LabelledPhoto, classes: Sequence[str]
) -> list[ReturnedBox]:
    inspection, _ = session.photos.record_of(row)
    size_px = np.array([inspection.width_px, inspection.height_px])

    def box(label: Label) -> ReturnedBox:
        try:
            name = class_named(label.name, classes)
        except UsageError as error:
            raise UsageError(f"{label.origin or photo.path}: {error}") from None
        points_px = label.outline[:: -(-len(label.outline) // corrections.MOST_POINTS)] * size_px
        box_px = (label.box * np.tile(size_px, 2)).tolist()
        return ReturnedBox(
            name, Shape(box_px=box_px, outline_px=None if label.is_box else points_px.tolist())
        )

    return [box(label) for label in photo.labels if not is_rejection(label.name)]


def _verdicts(
    session: ReviewSession, photo: CatalogueRow, items: dict[str, Item], change: BoxChange
) -> list[Verdict] | None:
    """None if the review has since made something else of the finding."""
    before, after = change
    present = _present(items.values())
    if after and any(
        x.label == after.label and is_same_shape(x.shape, after.shape) for x in present
    ):
        return []
    try:
        if before is None:
            assert after
            return [corrections.drawn(session, photo, after.shape, after.label)]
        now = next((x for x in present if x.versions.keys() & before.versions.keys()), None)
        if after is None and (now is None or now == before):
            return session.judged([items[x] for x in before.versions], "rejected") if now else []
        if not (after and now) or (now.label, now.shape) != (before.label, before.shape):
            return None
        pieces = [items[each] for each in now.versions]
        if after.shape == before.shape:
            return session.judged(pieces, "confirmed", after.label)
        reshaped = (corrections.reshaped(session, each, after.shape) for each in pieces)
        return [each.model_copy(update={"label": after.label}) for each in reshaped]
    except UsageError as error:
        raise UsageError(f"A label of {photo.path} cannot be imported. {error}") from None


def _kind(change: BoxChange) -> str:
    if change.before and change.after:
        return "relabelled" if change.before.shape == change.after.shape else "reshaped"
    return "added" if change.after else "deleted"


def _updated(
    session: ReviewSession, comparison: _Comparison, verdicts: Sequence[Verdict], key: str
) -> Baseline:
    """With what was imported as it stands now, for a second round of corrections."""
    photos, touched = dict(comparison.baseline.photos), {each.spot_id for each in verdicts}
    digests = {each.digest for each in verdicts}
    for photo in (each for each in comparison.changes if each.digest in digests):
        photos[photo.digest] = [
            *(x for x in photos[photo.digest] if touched.isdisjoint(x.versions)),
            *(x for x in _present(session.items_in(photo)) if not touched.isdisjoint(x.versions)),
        ]
    return Baseline(export_id=comparison.baseline.export_id, photos=photos, imported_as=key)


def _present(items: Iterable[Item]) -> list[ExportedBox]:
    return [*map(ExportedBox.of, boxed(item.spot for item in items))]
