"""The reports of finished studies: a table, tuned.yaml, plots, and a copy for Optuna's own tools."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from matplotlib.axes import Axes
from optuna.study import StudyDirection
from optuna.trial import TrialState

from fedbench.config.plan import Planner
from fedbench.config.tuned import Finding, Place
from fedbench.core.options import Choice, LogUniform
from fedbench.data.sizes import sizes
from fedbench.reports import plotting, sqlite
from fedbench.reports.grid import Grid, assignments
from fedbench.store import Store
from fedbench.tuning.sampler import as_trial
from fedbench.tuning.study import Study, Trial

PLOTS = "tuning-*.png"
_STATES = {"done": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


def grid(studies: Sequence[Study]) -> Grid:
    def line(study: Study) -> list[str]:
        best, default = study.best, study.trials[0]
        counts = ", ".join(f"{count} {status}" for status, count in Counter(t.status for t in study.trials).items())
        return [
            study.name,
            assignments(best.values) if best else "none",
            f"{best.score:.2f}" if best else "",
            default.status if default.score is None else f"{default.score:.2f}",
            f"{best.score - default.score:+.2f}"
            if best and best.score is not None and default.score is not None
            else "",
            counts + " (no other values exist)" * study.is_exhausted,
        ]

    objective = studies[0].objective
    caption = f"Validation {objective.noun} on one seed.{' Lower is better.' * (objective.sign < 0)}"
    caption += " The best trial is optimistic: test it with `fedbench run --tuned`."
    header = ["Study", "Best options", "Best", "Default", "Gain" if objective.sign > 0 else "Change", "Trials"]
    return Grid("Tuning", caption, header, [line(study) for study in studies])


def findings(studies: Sequence[Study], planner: Planner) -> dict[Place, Finding]:
    return {
        place: Finding(
            values=best.values,
            trials=len(study.trials),
            pruned=sum(trial.status == "pruned" for trial in study.trials),
            validation_images=sizes(study.default.settings, study.default.data).validation,
            untuned_cell=planner.untuned_id(*place),
            tuned_on=planner.suite.tune_on,
            score=study.objective.name,
        )
        for study in studies
        if (best := study.best)
        for place in study.places
    }


def draw(studies: Sequence[Study], scale: str, folder: Path) -> list[Path]:
    """A picture for each study, of the score against each option."""
    for stale in folder.glob(PLOTS):
        stale.unlink()
    paths = [folder / PLOTS.replace("*", str(number)) for number in range(1, len(studies) + 1)]
    for study, path in zip(studies, paths, strict=True):
        with plotting.panels(
            f"{study.name}: {len(study.trials)} trials, {scale} scale", len(study.space), path
        ) as axes:
            for key, panel in zip(study.space, axes, strict=True):
                _scatter(study, key, panel)
    return paths


def _scatter(study: Study, key: str, axes: Axes) -> None:
    search = study.space[key]
    is_numeric = all(type(trial.values[key]) in (int, float) for trial in study.trials)

    def positions(trials: list[Trial]) -> list[Any]:
        values = [trial.values[key] for trial in trials]
        return values if is_numeric or not isinstance(search, Choice) else [json.dumps(value) for value in values]

    # A default such as a list has no place on a range's axis.
    shown = [t for t in study.trials if isinstance(search, Choice) or type(t.values[key]) in (int, float)]
    done = [trial for trial in shown if trial.status == "done"]
    ring = {"s": 130, "facecolors": "none", "linewidths": 1.5}
    groups: list[tuple[str, list[Trial], dict[str, Any]]] = [
        ("trial", done, {"color": "C0"}),
        ("default", [trial for trial in done if trial.number == 0], ring | {"edgecolors": "black", "marker": "s"}),
        ("best", [trial for trial in done if trial is study.best], ring | {"edgecolors": "C3"}),
    ]
    for label, trials, style in groups:
        if trials:
            axes.scatter(positions(trials), [trial.score or 0 for trial in trials], label=label, **style)
    for status, colour in (("diverged", "C3"), ("failed", "C1"), ("pruned", "grey")):
        # These have no score, so they are drawn along the bottom.
        if trials := [trial for trial in shown if trial.status == status]:
            along_bottom = axes.get_xaxis_transform()
            axes.plot(positions(trials), [0.03] * len(trials), "x", color=colour, label=status, transform=along_bottom)
    axes.set(xlabel=key, ylabel=f"Validation {study.objective.noun} (%)")
    axes.margins(0.1)
    values = [trial.values[key] for trial in shown]
    # Listed learning rates lie a factor apart, so a linear axis would crowd all but the largest.
    spans_a_decade = isinstance(search, Choice) and is_numeric and max(values) >= 10 * min(values)
    if (isinstance(search, LogUniform) or spans_a_decade) and all(value > 0 for value in values):
        axes.set_xscale("log")


def copy_to_optuna(studies: Sequence[Study], store: Store) -> None:
    """Adds the trials that runs/optuna.db lacks. A study is copied anew if a failed trial has since been retried."""
    with FileLock(store.root / ".optuna.lock"):
        storage = optuna.storages.RDBStorage(sqlite.ensure(store.optuna_database, optuna.storages.RDBStorage))
        for study in studies:
            trials = [
                as_trial(study.space, t.values, t.score, _STATES.get(t.status, TrialState.FAIL)) for t in study.trials
            ]
            direction = StudyDirection.MAXIMIZE if study.objective.sign > 0 else StudyDirection.MINIMIZE
            copy = optuna.create_study(storage=storage, study_name=study.id, direction=direction, load_if_exists=True)
            if any(old.state != new.state for old, new in zip(copy.trials, trials, strict=False)):
                optuna.delete_study(study_name=study.id, storage=storage)
                copy = optuna.create_study(storage=storage, study_name=study.id, direction=direction)
            copy.set_user_attr("name", study.name)
            copy.add_trials(trials[len(copy.trials) :])
        storage.engine.dispose()
