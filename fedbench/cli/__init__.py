"""The command line. Commands import the rest of FedBench only when they run, so that `--help` is quick."""

import re
import sys
from typing import Annotated

import typer

from fedbench.cli import check, data, listing, output_folder, records, suites, ui
from fedbench.core import packages
from fedbench.core.errors import InputError

app = typer.Typer(
    help="A benchmark for federated learning with few or no labels.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(suites.run)
app.command()(suites.tune)
app.command()(suites.leaderboard)
app.command()(output_folder.status)
app.command()(output_folder.clean)
app.command()(records.merge)
app.command()(records.publish)
app.command()(check.check)
app.command("list")(listing.list_all)
app.add_typer(data.app, name="data")
app.command()(ui.ui)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"fedbench {version('fedbench-ssl')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 if all is done, 1 if some cell failed, 2 on bad input, and 3 if a time limit left work."""
    try:
        app(arguments, prog_name="fedbench")
    except (InputError, OSError) as error:
        _refuse(error)
    except ModuleNotFoundError as error:
        if error.name not in packages.OPTIONAL:
            raise
        _refuse(packages.missing(error.name, "this command"))


def _refuse(error: Exception) -> None:
    print("error:", re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(error)), file=sys.stderr)  # It quotes the user's text.
    sys.exit(2)
