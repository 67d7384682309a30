"""The `fedbench ui` command."""

import os
import sys
from typing import Annotated

from typer import Option

from fedbench.cli import common
from fedbench.core import packages
from fedbench.core.errors import InputError

LOOPBACK = "127.0.0.1"


def ui(
    out: common.Out = common.DEFAULT_OUT,
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The port on loopback.")] = 5000,
) -> None:
    """Serve MLflow's UI on the results, to this machine only."""
    from fedbench.reports import sqlite
    from fedbench.reports.mlflow import tracking
    from fedbench.store import Store

    packages.require("mlflow", "`ui`")
    database = Store(out).mlflow_database
    if os.environ.get("MLFLOW_TRACKING_URI") and not database.exists():
        raise InputError("runs go to the server in MLFLOW_TRACKING_URI, so open that in a browser")
    if not database.exists():
        advice = "Run a suite first, or give the --out of the run. A repeated run rebuilds it from the records."
        raise InputError(f"{database} does not exist. {advice}")
    print(f"Open http://{LOOPBACK}:{port} once MLflow has started. Ctrl-C stops it.", flush=True)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--backend-store-uri", sqlite.uri(database)]
    command += ["--host", LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    # MLflow's job runner serves only its features for language models, and would start several more processes.
    os.execve(sys.executable, command, os.environ | tracking.PRIVATE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
