"""`bladeray report` and `bladeray compare`."""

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


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The --out of the earlier survey.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The --out of the later survey.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write the comparison.")],
    rules: RulesOption = None,
) -> None:
    """Say which defects are new, grown, stable, not found or not photographed."""
    from bladeray.report.compare.changes import MEANINGS
    from bladeray.report.compare.surveys import compare as compare_surveys

    comparison = compare_surveys(old, new, out, rules)
    for change, meaning in MEANINGS.items():
        print(f"{comparison.totals[change]:>7,} {change.replace('_', ' '):<17} {meaning}")
    for caution in comparison.cautions:
        print(f"Caution: {caution}")
    print(f"Comparison: {comparison.index}")
