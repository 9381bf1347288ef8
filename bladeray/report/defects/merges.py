"""Apply reviewers' merges and splits to the report's own grouping of findings into defects."""

from bladeray.report.defects.sightings import Sighting


def regrouped(groups: list[list[Sighting]]) -> list[list[Sighting]]:
    """A merged finding brings its other views along, unless it was split from them."""
    verdicts = {view: view.spot.verdict for each in groups for view in each if view.spot.verdict}
    if not any(each.merge_id or each.split for each in verdicts.values()):
        return groups
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import, and seldom needed.

    views = [view for each in groups for view in each]
    defects = DisjointSet(views)
    merged: dict[str, list[Sighting]] = {}
    for view, verdict in verdicts.items():
        if verdict.merge_id:
            merged.setdefault(verdict.merge_id, []).append(view)
    split = {view for view, verdict in verdicts.items() if verdict.split}
    unsplit = ([view for view in each if view not in split] for each in groups)
    for members in (*unsplit, *merged.values()):
        for view in members[1:]:
            defects.merge(members[0], view)
    by_defect: dict[Sighting, list[Sighting]] = {}
    # In the order of flight, since a defect takes its id from its first view.
    for view in sorted(views, key=lambda each: each.shot.number):
        by_defect.setdefault(defects[view], []).append(view)
    return [*by_defect.values()]
