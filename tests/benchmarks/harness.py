"""Runs FedBench as a user would, as it is now or as it was at a commit, and prints tables."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

HERE = Path(__file__).parent
PLUG_INS = ("methods", "datasets", "suites")  # They lie beside the package, and are installed within it.


@dataclass(frozen=True)
class Version:
    name: str
    variables: dict

    @classmethod
    def at(cls, commit, folder):
        archive = subprocess.check_output(["git", "archive", commit, "fedbench", *PLUG_INS], cwd=HERE.parents[1])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        for name in PLUG_INS:
            (folder / name).rename(folder / "fedbench" / name)
        return cls(commit, {"PYTHONPATH": str(folder)})

    def has_method(self, name):
        files = Path(self.variables["PYTHONPATH"]).glob("fedbench/methods/**/*.py") if self.variables else None
        return files is None or any(f'name = "{name}"' in file.read_text("utf-8") for file in files)

    def python(self, *arguments, folder=None):
        command = [sys.executable, "-P", *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | self.variables, cwd=folder)

    def seconds(self, *arguments, folder=None):
        """How long Python takes with these arguments. It is NaN if they fail, as a new option does in old code."""
        started = time.perf_counter()
        return np.nan if self.python(*arguments, folder=folder).wait() else time.perf_counter() - started

    def rounds(self, rows, seeds=1, extra=(), watch=lambda command: None):
        """For each cell of a suite with these rows, its inputs and the training time of each of its rounds."""
        with TemporaryDirectory() as folder:
            Path(folder, "speed.yaml").write_text(json.dumps({"rows": rows, "seeds": list(range(seeds))}))
            command = self.python("-m", "fedbench", "run", "speed.yaml", *extra, folder=folder)
            watch(command)
            assert command.wait() == 0 or self is not NOW
            found = []
            for cell in Path(folder).glob("runs/cells/*/metrics.json"):
                seconds = [row["train_seconds"] for row in json.loads(cell.read_text())["rounds"]]
                found.append(
                    (json.loads(cell.with_name("settings.json").read_text())["inputs"], np.diff([0, *seconds]))
                )
            return found


NOW = Version("FedBench", {})


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*header):
    print()
    line(*header)
    line(*["---"] * len(header))


def script(name, *arguments, variables=None):
    """The last line that a script of this folder prints, as JSON."""
    command = [sys.executable, HERE / name, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])
