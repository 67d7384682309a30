"""Runs studies in parallel until each has used its budget of trials."""

import json
from collections.abc import Sequence

from rich.console import Console

from fedbench.config.plan import Planner
from fedbench.execution.session import Resources, Session
from fedbench.reports.mlflow.tracking import RunInfo, StudyInfo
from fedbench.tuning.study import Study, Trial

MAX_TRIALS = 1000  # The sampler's time grows with the cube of the trials.


class Tuner:
    def __init__(self, studies: Sequence[Study], budget: int, resources: Resources) -> None:
        self._studies, self._budget, self._resources = studies, budget, resources
        self._store = resources.store

    def run(self, planner: Planner, console: Console, dry_run: bool = False) -> None:
        for study in self._studies:
            self._extend(study)
        expected = {_key(study, number): study.default for study in self._studies for number in self._missing(study)}
        suite, scale = planner.suite, planner.selection.scale
        session = Session(suite, scale, expected, self._resources, console)
        counts = f"Studies: {len(self._studies)}, of {self._budget} trials each. Trials to run: {len(expected)}."
        console.print(f"{suite.name}, {scale} scale. {counts}", soft_wrap=True)
        if dry_run:
            session.announce()
            return

        running: dict[str, tuple[Study, Trial]] = {}

        def dispatch(study: Study, trials: Sequence[Trial]) -> None:
            study.save(self._store)
            for trial in trials:
                info = _info(study, trial)
                if trial.status == "pending":
                    running[info.key] = study, trial
                    may_be_pruned = trial.halfway_score is None and study.visible(trial.number)
                    session.submit(info, trial.cell, study.pause_round if may_be_pruned else None)
                else:
                    session.settle(info)

        with session:
            for study in self._studies:
                dispatch(study, study.trials)
            for info in session.stops():
                study, trial = running.pop(info.key)
                folder = self._store.folder(trial.cell.id)
                study.update_from(trial, folder.record(), has_run=True)
                if info.key in session.unrecorded:
                    trial.status = "failed"
                if trial.status == "pruned":
                    folder.checkpoint.unlink(missing_ok=True)
                dispatch(study, [trial, *self._extend(study)])
            for study in self._studies:
                session.mirror.sync(_study_info(study))

    def _missing(self, study: Study) -> list[int]:
        """The numbers of the trials that may still need training.

        A trial that waits for a retried one may already have a stored result.
        """
        stored = enumerate(study.stored_trials(self._store))
        over = {number for number, trial in stored if self._store.folder(trial["cell"]).is_finished()}
        over |= {trial.number for trial in study.trials if trial.status != "pending"}
        return [
            number for number in range(len(study.trials) if study.is_exhausted else self._budget) if number not in over
        ]

    def _extend(self, study: Study) -> list[Trial]:
        """Adds and returns every trial that can start now, with its stored result if it has one."""
        known = len(study.trials)
        while len(study.trials) < self._budget and (trial := study.next_trial(self._store)):
            study.update_from(trial, self._store.folder(trial.cell.id).record(), has_run=False)
        return study.trials[known:]


def _key(study: Study, number: int) -> str:
    return f"{study.id}-{number}"


def _info(study: Study, trial: Trial) -> RunInfo:
    tags = {"study": study.id, "trial": str(trial.number)}
    name = f"{study.name} / trial {trial.number}"
    return RunInfo(_key(study, trial.number), trial.cell.id, name, tags, _study_info(study), trial.status == "pruned")


def _study_info(study: Study) -> StudyInfo:
    tags = {"study": study.id, "trials": str(len(study.trials))}
    if best := study.best:
        tags |= {"best_values": json.dumps(best.values), f"best_validation_{study.objective.name}": f"{best.score:.2f}"}
    return StudyInfo(study.id, f"Study of {study.name}", tags)
