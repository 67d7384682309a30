"""The command line. Commands import the rest of FedBench only when they run, so that `--help` is quick."""

import sys

import typer

from fedbench.cli import data, listing, suites, tune, ui
from fedbench.errors import InputError

app = typer.Typer(
    help="A benchmark for federated learning with few or no labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(suites.run)
app.command()(tune.tune)
app.command()(suites.leaderboard)
app.command()(suites.check)
app.command("list")(listing.list_all)
app.add_typer(data.app, name="data")
app.command()(ui.ui)


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 if all is done, 1 if some cell failed, and 2 on bad input."""
    try:
        app(arguments, prog_name="fedbench")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
