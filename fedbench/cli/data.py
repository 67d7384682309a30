"""The `fedbench data` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Typer

from fedbench.cli import common, listing
from fedbench.core.errors import InputError

app = Typer(rich_markup_mode=None)

Names = Annotated[list[str], Argument(metavar="NAME...", help="Names of datasets.")]


@app.callback(invoke_without_command=True)
def data(context: Context, data_dir: common.DataDir = common.DEFAULT_DATA_DIR) -> None:
    """Download, verify and import datasets, and show partitions."""
    if context.invoked_subcommand is None:
        listing.list_all(listing.Topic.datasets, data_dir)
        common.console().print("\nCommands: download, verify, import, partition. See `fedbench data --help`.")
    else:  # --data-dir works on either side of the subcommand.
        context.default_map = {context.invoked_subcommand: {"data_dir": data_dir}}


@app.command()
def download(names: Names, data_dir: common.DataDir = common.DEFAULT_DATA_DIR) -> None:
    """Download the datasets that are missing, and verify them all."""
    from fedbench.plugins import catalog

    for reference in [catalog.resolve(name, Path()) for name in names]:
        dataset = catalog.load(reference, data_dir)
        sizes = f"{len(dataset.train):,} training and {len(dataset.test):,} test images"
        common.console().print(f"{reference} is verified: {sizes}, fingerprint {dataset.fingerprint}", soft_wrap=True)


@app.command()
def verify(names: Names, data_dir: common.DataDir = common.DEFAULT_DATA_DIR) -> None:
    """Check local copies against their fingerprints, without a network."""
    from fedbench.plugins import catalog

    for name in names:
        if catalog.needs_download(catalog.resolve(name, Path()), data_dir):
            raise InputError(
                f"{name} is not in {data_dir}. Run `fedbench data download {name}`, "
                f"or without a network `fedbench data import {name} FILE.npz`."
            )
    download(names, data_dir)


@app.command("import")
def import_npz(
    name: Annotated[str, Argument(metavar="NAME", help="The dataset that the file holds.")],
    file: Annotated[Path, Argument(metavar="FILE.npz", help="With x_train, y_train, x_test and y_test, in any order.")],
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """Verify and store a copy of a dataset on a machine with no network. It is safe to repeat."""
    from fedbench.plugins import catalog

    common.console().print(f"Verified, and stored as {catalog.import_npz(name, file, data_dir)}", soft_wrap=True)


@app.command()
def partition(
    source: Annotated[str, Argument(metavar="SUITE|DATASET", help="A suite, a dataset's name, or your own data.")],
    scale: common.Scale = "paper",
    assignments: common.Assignments = None,
    rows: common.Rows = None,
    columns: common.Columns = None,
    out: common.Out = common.DEFAULT_OUT,
    data_dir: common.DataDir = common.DEFAULT_DATA_DIR,
) -> None:
    """Show where the images and the labels lie, as a table and a picture, for each column's first row and seed."""
    from fedbench.config import scenarios, suite
    from fedbench.config.plan import Planner, Selection
    from fedbench.plugins import catalog, registry
    from fedbench.reports import partitions, render

    console = common.console()
    loaded = suite.of_dataset(source) if catalog.is_dataset(source) else suite.load(source, registry.named_sources())
    planner = Planner(loaded, Selection(scale, assignments or (), rows or (), columns or ()))
    for column in planner.columns:
        cell = planner.cell(planner.rows[0], column)
        settings = cell.settings
        if cell.splits_features:
            raise InputError("with `features`, your own partition splits the vectors, which only `run` extracts")
        built = scenarios.build(cell, catalog.load(settings.dataset, data_dir, settings.image_size))
        skew = f", α = {settings.alpha:g}" * ("alpha" in cell.inputs)
        title = f"{Path(settings.dataset).name}, {cell.inputs['partition']}{skew}, seed {cell.seed}"
        names = cell.data.names
        title = f"{column}: {title}" if len(loaded.columns) > 1 else title
        picture = out / loaded.name / scale / f"partition-{list(loaded.columns).index(column) + 1}.png"
        for grid in partitions.grids(built, names, title):
            render.show(grid, console)
        partitions.draw(built, title, picture)
        console.print(f"The picture is in {picture}", soft_wrap=True)
