"""`bladeray import labels`."""

import getpass
from typing import Annotated

import typer

from bladeray.cli.options import SkipBadLabels
from bladeray.cli.review import SourceOption, finish_report

_CHANGES = ("added", "reshaped", "relabelled", "deleted", "confirmed")
_REMARKS = {
    "conflicts": "Changes left out, as those findings have been reviewed since the export",
    "missing": "Missing boxes that are kept, as DIR lacks their class or has a faulty label",
    "strangers": "Photos left out, as they are not this survey's",
}


def import_labels(
    data: Annotated[
        str, typer.Argument(metavar="DIR", help="What CVAT or Label Studio exported, unpacked.")
    ],
    into: Annotated[str, typer.Option(metavar="DEST", help="The survey that the photos are from.")],
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who corrected them. By default, your login.")
    ] = None,
    checked: Annotated[
        bool,
        typer.Option("--checked", help="Every photo was looked over: confirm its other boxes too."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the changes.")] = False,
    source: SourceOption = None,
    skip_bad_labels: SkipBadLabels = False,
) -> None:
    """Bring boxes that were corrected in another tool back into a survey, as verdicts."""
    from bladeray.report.pages.wording import counted
    from bladeray.review import importing
    from bladeray.review.session import ReviewSession

    session = ReviewSession(into, reviewer or getpass.getuser(), source)
    result = importing.import_labels(
        session, data, checked=checked, skip_bad_labels=skip_bad_labels, dry_run=dry_run
    )
    changes = [f"{result.counts[each]:,} {each}" for each in _CHANGES if result.counts[each]]
    photos = counted(result.counts["photos"], "photo")
    print(f"Boxes in {photos}: {', '.join(changes) or 'no change'}.")
    for field, remark in _REMARKS.items():
        if names := getattr(result, field):
            typer.echo(f"{remark}: {len(names):,}. See {names[0]!r}.", err=True)
    if result.key:
        print(f"To undo all this, delete {session.store.location}/{result.key}")
        finish_report(session)
    else:
        print("Nothing was written.")
