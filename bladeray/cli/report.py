"""`bladeray report`."""

from typing import Annotated

import typer

RulesOption = Annotated[
    str | None, typer.Option(metavar="TOML", help="Severity rules in place of the survey's own.")
]


def report(
    dest: Annotated[str, typer.Argument(metavar="DEST", help="The --out of a survey.")],
    rules: RulesOption = None,
) -> None:
    """Write a survey's tables and pages again, with its verdicts and rules. No model runs."""
    from bladeray.records.publish import republish
    from bladeray.report.paths import INDEX_FILE
    from bladeray.report.rules import rules_for
    from bladeray.storage.location import open_store

    store = open_store(dest)
    republish(dest, rules=rules_for(store, rules))
    print(f"Report: {store.location}/{INDEX_FILE}")
