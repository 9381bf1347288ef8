"""The `bladeray` command. Command modules import their work when called, so help is instant."""

import sys

import typer

from bladeray.errors import BladerayError, UsageError

app = typer.Typer(
    help="Find damage on wind-turbine blades in drone photos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except BladerayError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
