"""`bladeray review`."""

import getpass
import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from bladeray.review.session import ReviewSession

DestArgument = Annotated[str, typer.Argument(metavar="DEST", help="The --out of a survey.")]
SourceOption = Annotated[
    str | None, typer.Option(metavar="DIR", help="Where the photos are now, if they have moved.")
]


def review(
    dest: DestArgument,
    reviewer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The first reviewer's name. By default, your login."),
    ] = None,
    source: SourceOption = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="By default, any free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="From a terminal, open the page.")] = True,
) -> None:
    """Judge a survey's findings in the browser, and draw what it missed. The report follows."""
    from bladeray.review.server import serve_review
    from bladeray.review.session import ReviewSession

    def announce(address: str) -> None:
        print(f"Review at {address}")
        print("Each verdict is saved at once. Press Ctrl-C when you have done.", flush=True)
        if browser and sys.stdout.isatty():
            typer.launch(address)

    session = ReviewSession(dest, reviewer or getpass.getuser(), source)
    for warning in session.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    serve_review(session, port, announce)
    print()
    finish_report(session)


def finish_report(session: "ReviewSession") -> None:
    from bladeray.errors import BladerayError
    from bladeray.report.paths import INDEX_FILE

    print("Bringing the report up to date.", flush=True)
    try:
        session.keep_up()
    except BladerayError as error:
        raise BladerayError(
            f"Every verdict is saved, and the report shows them after `bladeray report`. {error}"
        ) from error
    counts = Counter(verdict.decision for verdict in session.log.review.by_spot.values())
    print(f"{counts['confirmed']:,} confirmed and {counts['rejected']:,} rejected in all.")
    print(f"Report: {session.store.location}/{INDEX_FILE}")
