"""`bladeray compare`."""

from typing import Annotated

import typer

from bladeray.cli.report import RulesOption


def compare(
    surveys: Annotated[
        list[str],
        typer.Argument(metavar="SURVEY SURVEY...", help="The --out of each, the earliest first."),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write the comparison.")],
    rules: RulesOption = None,
) -> None:
    """Follow each defect from survey to survey: what is new, has grown, or was not found."""
    from bladeray.comparison import job
    from bladeray.comparison.rows import MEANINGS

    comparison = job.compare(surveys, out, rules)
    for survey, totals in comparison.totals:
        print(f"In {survey}:")
        for change, meaning in MEANINGS.items():
            print(f"{totals[change]:>7,} {change.replace('_', ' '):<17} {meaning}")
    for caution in comparison.cautions:
        print(f"Caution: {caution}")
    print(f"Comparison: {comparison.index}")
