"""One round of every method, against the rate at which a core multiplies matrices."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
from harness import line, script, table

from fedbench import Settings
from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.execution import devices, process
from fedbench.plugins import registry

FIRST_SUITES = ("table4_3", "semi_supervised", "labels_at_server", "unsupervised")
_TWO_ROUNDS = {"rounds": 2, "eval_every": 2, "test_size": 100}


def values_of(cell, **more):
    """A row that repeats the cell's first two rounds, and spends little time on anything else."""
    method = registry.method(cell.method)
    values, defaults = asdict(cell.settings) | cell.options, asdict(Settings()) | asdict(method.Options())
    values |= {"label_alpha": None}  # It changes no arithmetic, and older commits lack it.
    values |= _TWO_ROUNDS | more | ({} if method.uses_labels else {"labeled": 0.01})  # Only the probe reads them.
    values |= {"pretrain_epochs": 1} if "pretrain_epochs" in values else {}
    return {"method": cell.method} | {key: value for key, value in values.items() if value != defaults[key]}


def cases():
    """Each method's first row on pixels at quick scale, then Pseudo-FSSL at the thesis's settings, on fewer images."""
    found = {}
    for name in dict.fromkeys([*FIRST_SUITES, *registry.suites()]):
        if "quick" in (loaded := suite.load(name)).scales:
            planner = Planner(loaded, Selection("quick"))
            for cell in (planner.cell(row, planner.columns[0]) for row in planner.rows):
                if not (cell.is_probe_row or cell.settings.features):
                    found.setdefault(f"`{cell.method}`", values_of(cell))
    thesis = Planner(suite.load("table4_3"), Selection()).cell("Pseudo-FSSL", "IID")
    return found | {"`pseudo_fssl` at the thesis's settings": values_of(thesis, train_size=240)}


def second_rounds(version, rows):
    known = [row for row in rows.values() if version.has_method(row["method"])]
    ran = version.rounds(dict(enumerate(known)), extra=["--device", "cpu"])
    times = {(inputs["method"], inputs["model"]): seconds[-1] for inputs, seconds in ran}
    return [times.get((row["method"], row.get("model", Settings.model)), np.nan) for row in rows.values()]


def rounds(versions, options):
    rows, cores = cases(), devices.cores()
    with ThreadPoolExecutor(cores) as pool:  # Every core is busy, here as in the rounds.

        def on_each_core(work):
            return list(pool.map(lambda each: script("arithmetic.py", *each, variables=process.environment()), work))

        rate = np.median(on_each_core([()] * cores))
        shares = on_each_core([list(map(json.dumps, rows.values()))[core::cores] for core in range(cores)])
    counts = [shares[index % cores][index // cores] for index in range(len(rows))]
    times = np.transpose([second_rounds(version, rows) for version in versions])

    print(f"\nA core multiplies matrices at {rate / 1e9:.0f} GFLOP/s.")
    others = [f"{each} {version.name}" for version in versions[1:] for each in ("Share at", "Times")]
    table("A round of", "Seconds", "Share of the product rate", *others)
    for name, count, (own, *earlier) in sorted(zip(rows, counts, times, strict=True), key=lambda x: x[1] / x[2][0]):
        compared = [text for old in earlier for text in (f"{count / old / rate:.0%}", f"{old / own:.2f}")]
        line(name, f"{own:.1f}", f"{count / own / rate:.0%}", *compared)
