"""What can truly be said of a defect: of one that was paired, and of one that was not."""

from collections.abc import Sequence
from dataclasses import dataclass

from bladeray.comparison import positions
from bladeray.comparison.marks import marks_remain
from bladeray.comparison.pairing import DefectLink, Pairing
from bladeray.comparison.search import Look
from bladeray.comparison.visit import DefectView, SurveyedDefect, SurveyedPhoto
from bladeray.inspection.result import UNUSUAL
from bladeray.report.defects.doubt import STRONG_CONFIDENCE

_LEAST_GROWTH = 0.25
_LEAST_GROWTH_PX = 2
_PLAINLY_LONGER = 1.5
_LEAST_IN_VIEW = 0.8
_LEAST_ZOOM, _PLAINLY_VISIBLE_PX = 0.5, 48
_COVERED = 0.5
_SAME_EXTENT_IOU = 0.8


@dataclass(frozen=True, slots=True)
class ChangeVerdict:
    change: str
    note: str | None = None
    matched_by: str | None = None
    growth: float | None = None
    in_doubt: bool = False
    look: Look | None = None
    """At its place, in the survey that does not have it."""
    looked_at: int | None = None
    """For a defect with no past, the earlier visit in which it was sought."""


def of_pair(
    link: DefectLink,
    olds: Sequence[SurveyedDefect],
    news: Sequence[SurveyedDefect],
    pairing: Pairing,
) -> ChangeVerdict:
    """`olds` and `news` are the link's two defects, each with its other pieces and views."""
    old, new = (
        max(each, key=lambda e: (not e.row.cut_off, e.row.length_cm or 0)) for each in (olds, news)
    )
    before, after = old.row, new.row

    def not_compared(cause: str) -> ChangeVerdict:
        note = f"Its size could not be compared: {cause}"
        outlined = link.old.row.outline_px and link.new.row.outline_px and len(olds) == 1
        if outlined and (ratio := link.length_ratio) and ratio >= _PLAINLY_LONGER:
            note += f". Against the blade around it, its outline is {ratio:.1f} times as long"
        return ChangeVerdict("found_again", note, link.by)

    if before.whole_blade or after.whole_blade:
        return not_compared("the model marks the whole blade")
    if not before.length_cm or not after.length_cm:
        return not_compared("a photo has no scale")
    if bool(before.outline_px) != bool(after.outline_px):
        return not_compared("one survey has its outline, and the other only a box")
    # A length that was cut off is a lower bound, which can only show growth if it is the new.
    if before.cut_off:
        return not_compared("it runs out of the earlier photo")
    gain_cm = after.length_cm - before.length_cm
    pixel_cm = max(before.mm_per_px or 0, after.mm_per_px or 0) / 10
    growth = round(gain_cm / before.length_cm, 3)
    if growth >= _LEAST_GROWTH:
        if _in_pieces(old, olds):
            return not_compared("the earlier survey has it in pieces")
        if gain_cm < _LEAST_GROWTH_PX * pixel_cm:
            return not_compared("it is only a few pixels long")
        if _was_a_spot(pairing.backwards.looks_for(new)):
            return not_compared("the earlier survey has an unusual spot of its new extent")
        return ChangeVerdict("grown", None, link.by, growth)
    if after.cut_off:
        return not_compared("it runs out of the later photo")
    if _in_pieces(new, news):
        return not_compared("the later survey has it in pieces")
    shorter = "It measures shorter, so it was partly repaired or is outlined differently"
    return ChangeVerdict("stable", shorter if growth <= -_LEAST_GROWTH else None, link.by, growth)


def of_part(other_id: str) -> ChangeVerdict:
    return ChangeVerdict("found_again", f"It is a piece or another view of {other_id}", "photos")


def of_missing(defect: SurveyedDefect, pairing: Pairing) -> ChangeVerdict:
    """For an earlier defect that the later visit does not have."""
    looks, shift_m = pairing.forwards.looks_for(defect), pairing.shifts_m.get(defect.row.blade, 0)
    possible = [
        e for e in pairing.new.photos if positions.may_show(e, defect, shift_m, pairing.naming)
    ]
    usable, seen = [each for each in possible if each.usable], _clear_look(looks)
    if cover := _cover(defect, looks):
        note = f"The later survey has {_described(cover[1])} in its place, which may be this defect"
        return ChangeVerdict("cannot_tell", note, in_doubt=_is_strong_spot(cover[1]), look=cover[0])
    spotted = (photo for photo in possible if any(map(_is_strong_spot, photo.views)))
    located = any(look.shows_place for look in looks)
    if not located and not all(map(pairing.backwards.knows, spotted)):
        note = "An unusual spot in a later photo may be this defect"
        return ChangeVerdict("cannot_tell", note, in_doubt=True)
    if not (located or seen or usable):
        return ChangeVerdict("not_photographed", "No usable later photo can show this place")
    if defect.labels.isdisjoint(pairing.new.classes) and defect.row.model_label != UNUSUAL:
        return ChangeVerdict(
            "cannot_tell", "The later model does not check for this class", look=seen
        )
    rivals = (e for e in pairing.news_left if _could_be(defect, e, pairing))
    if not seen:
        sharp = [each for each in usable if _fine_enough(each, defect)]
        if not positions.covers(sharp, defect, pairing.old, shift_m, pairing.naming) or any(rivals):
            return ChangeVerdict("cannot_tell", _why_unseen(looks, "later", pairing))
    doubt = None
    if defect.row.drawn or defect.row.model_label != defect.row.label:
        doubt = "A person named it, and the later model may well miss it"
    elif seen and marks_remain(seen):
        doubt = "Its marks are still there, so the later model has probably missed it"
    return ChangeVerdict("not_found", doubt, "photos" if seen else "position", look=seen)


def of_unpaired(
    defect: SurveyedDefect, pairing: Pairing, missing: Sequence[SurveyedDefect]
) -> ChangeVerdict:
    """For a later defect that no earlier visit has. Those that are `missing` were not placed."""
    looks, shift_m = pairing.backwards.looks_for(defect), -pairing.shifts_m.get(defect.row.blade, 0)
    seen = _clear_look(looks)
    if cover := _cover(defect, looks):
        note = f"The earlier survey has {_described(cover[1])} in its place"
        if cover[1].defect and cover[1].defect.labels.isdisjoint(defect.labels):
            if cover[0].shows_place and marks_remain(cover[0]):
                note += ", and its marks are in that photo too"
            return ChangeVerdict("new", note, "photos", look=cover[0])
        return ChangeVerdict("cannot_tell", f"{note}, which may be this defect", look=cover[0])
    if not any(e.shows_place for e in looks) and any(
        _could_be(e, defect, pairing) for e in missing
    ):
        note = f"It may be one of the earlier defects. {_why_unseen(looks, 'earlier', pairing)}"
        return ChangeVerdict("cannot_tell", note)
    if pairing.old.photos and defect.labels.isdisjoint(pairing.old.classes):
        return ChangeVerdict("new", "The earlier model does not check for this class", look=seen)
    if seen:
        missed = "Its marks are in the earlier photo too, so that model probably missed it"
        return ChangeVerdict("new", missed if marks_remain(seen) else None, "photos", look=seen)
    usable = [each for each in pairing.old.photos if each.usable and _fine_enough(each, defect)]
    if positions.covers(usable, defect, pairing.new, shift_m, pairing.naming):
        return ChangeVerdict("new", None, "position")
    return ChangeVerdict("new", "No usable earlier photo is known to show this place")


def _why_unseen(looks: Sequence[Look], which: str, pairing: Pairing) -> str:
    for look in (each for each in looks if each.shows_place):
        whole = look.place.share_in_view >= _LEAST_IN_VIEW
        flaw = look.photo.flaw or ("too coarse" if whole else "of only part of it")
        return f"The {which} photo of its place is {flaw.replace('_', ' ')}"
    note = f"Its place could not be matched in any {which} photo"
    return f"{note}, and {pairing.naming.clash}" if pairing.naming.clash else note


def _in_pieces(measured: SurveyedDefect, parts: Sequence[SurveyedDefect]) -> bool:
    """Whether a photo of the measured one has another part beside it."""
    photos = {view.photo for view in measured.views}
    return any(view.photo in photos for e in parts if e is not measured for view in e.views)


def _was_a_spot(looks: Sequence[Look]) -> bool:
    return any(
        view.label == UNUSUAL and overlap.iou >= _SAME_EXTENT_IOU
        for look in looks
        if look.place.share_in_view >= _LEAST_IN_VIEW
        for view, overlap in look.found
    )


def _could_be(old: SurveyedDefect, new: SurveyedDefect, pairing: Pairing) -> bool:
    placed = all(positions.is_placed(each, pairing.naming) for each in (old, new))
    alike = old.row.ranked == new.row.ranked and pairing.naming.agree(old.row, new.row)
    return alike and not placed and not pairing.known_apart(old, new)


def _clear_look(looks: Sequence[Look]) -> Look | None:
    """One at all of the place, in a photo that is good enough to have shown the defect."""
    for look in looks:
        place = look.place
        large = abs(place.warp.turn) >= _LEAST_ZOOM or place.region.length_px >= _PLAINLY_VISIBLE_PX
        whole = place.registration.identical or place.share_in_view >= _LEAST_IN_VIEW
        if look.photo.usable and place.sure and large and whole:
            return look
    return None


def _fine_enough(photo: SurveyedPhoto, defect: SurveyedDefect) -> bool:
    ours, theirs, length_cm = defect.row.mm_per_px, photo.row.mm_per_px, defect.row.length_cm
    if not (ours and theirs and length_cm):
        return True
    return ours / theirs >= _LEAST_ZOOM or 10 * length_cm / theirs >= _PLAINLY_VISIBLE_PX


def _cover(defect: SurveyedDefect, looks: Sequence[Look]) -> tuple[Look, DefectView] | None:
    """The likeliest of the other survey's findings that could be the defect, or could hide it."""
    covers = [
        (_is_strong_spot(view), overlap.iou, look, view)
        for look in looks
        for view, overlap in look.found
        if not view.defect
        or view.defect.labels & defect.labels
        or (view.defect.row.ranked and defect.row.ranked and overlap.of_place >= _COVERED)
    ]
    return max(covers, key=lambda each: each[:2])[2:] if covers else None


def _is_strong_spot(view: DefectView) -> bool:
    return view.label == UNUSUAL and view.confidence >= STRONG_CONFIDENCE


def _described(view: DefectView) -> str:
    if view.defect:
        return f"{view.defect.row.defect_id} ({view.label.replace('_', ' ')})"
    return "an unusual spot" if view.label == UNUSUAL else "a dismissed finding"
