import json
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from helpers import NO_DATA_DIR, digits
from ruamel.yaml import YAML

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.config.tuned import Finding
from fedbench.config.tuned import write as write_tuned
from fedbench.core.digests import digest
from fedbench.core.errors import InputError
from fedbench.execution import session
from fedbench.execution.messages import Update
from fedbench.plugins import catalog, registry
from fedbench.reports import sqlite, tuning_grid
from fedbench.reports.mlflow import tracking
from fedbench.reports.table import Table
from fedbench.runner import run
from fedbench.store import Record, Store
from fedbench.training.runtime import Runtime
from fedbench.tuning import planning

BASE = """
base: {dataset: digits, train_size: 150, clients: 2, labeled: 0.5, rounds: 2, batch_size: 32, latent_size: 8}
rows:
  P: {method: pseudo_fssl}
  F: {method: fedavg, role: floor}
"""
TAU = BASE + "tune: {P: {tau: {low: 0.1, high: 0.9}}}\n"
LR = BASE + "tune: {F: {lr: {low: 1e-5, high: 0.03, log: true}}}\n"


class InProcessPool:
    """Runs cells without the start-up time of workers, in an order that a test chooses."""

    def __init__(self):
        self.trained, self.take, self.interrupt_at = [], 0, None

    def __call__(self, devices, store, data_dir):
        self.store, self.waiting = store, []
        return self

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def submit(self, *job):
        self.waiting.append(job)

    def report(self, share_done, new_metrics):
        if new_metrics and len(self.trained) == self.interrupt_at:
            self.interrupt_at = None
            raise KeyboardInterrupt

    def updates(self):
        while self.waiting:
            key, cell, pause_after = self.waiting.pop(self.take)
            run.run_cell(cell, self.store.folder(cell.id), digits, Runtime(), self.report, run.Pause(pause_after))
            self.trained.append(cell)
            yield key, Update(1, ended=True)


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(session, "Pool", InProcessPool())
    return session.Pool


@pytest.fixture
def tune(fedbench):
    def call(text, trials, *options, status=0):
        Path("s.yaml").write_text(text)
        outcome = fedbench("tune", "s.yaml", "--trials", trials, "--device", "cpu", *options)
        assert outcome.status == status, outcome
        return outcome

    return call


def tuned(out="runs"):
    return YAML().load(Path(out, "s/paper/tuned.yaml"))


def proposals(out="runs"):
    (study,) = Path(out, "studies").iterdir()
    return [trial["values"] for trial in json.loads(study.read_text())["trials"]]


def optuna_trials():
    storage = sqlite.uri(Path("runs/optuna.db"))
    (name,) = optuna.get_all_study_names(storage)
    return optuna.load_study(study_name=name, storage=storage).trials


@pytest.mark.mlflow
def test_trials_run_in_workers_and_appear_in_mlflow_under_their_study(tune):
    tune(LR, 3, "--jobs", 2)
    tune(LR, 3)
    client = tracking.connect(Store(Path("runs")))
    runs = client.search_runs([client.get_experiment_by_name("s").experiment_id])
    (study,) = [run for run in runs if "trial" not in run.data.tags]
    trials = [run for run in runs if run is not study]
    assert [run.data.tags["mlflow.parentRunId"] for run in trials] == [study.info.run_id] * 3
    assert {run.info.status for run in runs} == {"FINISHED"}
    best = max(trials, key=lambda run: (run.data.metrics["accuracy"], -int(run.data.tags["trial"])))
    assert tuned() == {"F": {"Result": {"lr": float(best.data.params["lr"])}}}
    assert Path("runs/s/paper/tuning-1.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("listed", "scale"),
    [("lr: [1e-3, 0.01]", "log"), ("lr: [1e-3, 2e-3]", "linear"), ("weight_decay: [0, 0.1]", "linear")],
)
def test_listed_values_that_span_a_decade_are_drawn_on_a_log_axis(tune, pool, monkeypatch, listed, scale):
    drawn = []
    monkeypatch.setattr("fedbench.reports.plotting._add_legend", lambda figure, axes, em: drawn.extend(axes))
    tune(BASE + f"tune: {{F: {{{listed}}}}}", 3)
    assert [panel.get_xscale() for panel in drawn] == [scale]


def test_shuffled_test_labels_give_the_same_tuned_values(tune, pool):
    digits = catalog.load("digits", NO_DATA_DIR)
    arrays = {"x_train": digits.train.images, "y_train": digits.train.labels, "x_test": digits.test.images}
    np.savez("true.npz", **arrays, y_test=digits.test.labels)
    np.savez("shuffled.npz", **arrays, y_test=np.random.default_rng(0).permutation(digits.test.labels))
    reports = [tune(LR, 9, "--set", f"dataset={name}.npz", "--out", name).out for name in ("true", "shuffled")]
    assert len({cell.id for cell in pool.trained}) == 18
    assert (tuned("true"), proposals("true")) == (tuned("shuffled"), proposals("shuffled"))
    assert reports[0].splitlines()[-3] == reports[1].splitlines()[-3]  # the scores


def test_the_default_is_first_even_outside_the_range_and_no_trial_sees_test_data(tune, pool):
    tune(BASE + "tune: {P: {tau: {low: 0.5, high: 0.9}}}", 3)
    first, *others = (cell.options["tau"] for cell in pool.trained)
    assert first == 0.165
    assert all(0.5 <= tau <= 0.9 for tau in others)
    assert {pool.store.folder(cell.id).record().result["scored_on"] for cell in pool.trained} == {"validation"}


def test_a_stopped_study_resumes_and_a_larger_budget_extends_it(tune, pool):
    pool.interrupt_at = 3
    tune(LR, 6, status=130)
    tune(LR, 6)
    assert "Trials to run: 0" in tune(LR, 6).out
    assert len(pool.trained) == len({cell.id for cell in pool.trained}) == len(optuna_trials()) == 6
    tune(LR, 10)
    assert len(pool.trained) == len({cell.id for cell in pool.trained}) == len(optuna_trials()) == 10

    pool.take = -1  # Neither the stops nor the order in which trials end changed the study.
    tune(LR, 10, "--out", "straight")
    assert proposals("straight") == proposals()


def test_a_changed_space_or_method_starts_a_new_study(tune, pool, monkeypatch):
    tune(LR, 1)
    tune(LR.replace("0.03", "0.04"), 1)
    assert len(pool.trained) == 1  # The default is the same cell in both.
    monkeypatch.setattr("fedbench.plugins.versions.code", lambda *_: "0" * 8)
    tune(LR, 1)
    assert (len(list(Path("runs/studies").iterdir())), len(pool.trained)) == (3, 2)


def test_a_diverged_trial_counts_and_choices_are_not_repeated(tune, pool):
    outcome = tune(BASE + "tune: {F: {lr: [1e-3, 1e6, 1e-2]}}", 5)
    assert all(part in outcome.out for part in ("2 done", "1 diverged", "no other values exist"))
    assert sorted(trial.state.name for trial in optuna_trials()) == ["COMPLETE", "COMPLETE", "FAIL"]


def test_a_failed_trial_is_retried_by_the_next_command(tune, pool, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(registry.method("fedavg"), "loss", lambda *_: 1 / 0)
        assert "2 failed" in tune(LR, 2, status=1).out
    assert "2 done" in tune(LR, 2).out
    assert [trial.state.name for trial in optuna_trials()] == ["COMPLETE"] * 2


def test_pruning_happens_only_when_asked_and_is_remembered(tune, pool):
    choices = BASE + f"tune: {{F: {{lr: {np.geomspace(1e-6, 1e-2, 13).round(7).tolist()}}}}}"
    assert "13 done" in tune(choices, 13, "--set", "rounds=4", "--out", "whole").out
    tune(choices, 13, "--set", "rounds=4", "--prune")
    pruned = [trial.number for trial in optuna_trials() if trial.state.name == "PRUNED"]
    assert pruned
    assert min(pruned) >= 7
    lengths = [len(json.loads(path.read_text())["rounds"]) for path in Path("runs/cells").glob("*/metrics.json")]
    assert sorted(lengths) == [2] * len(pruned) + [4] * (13 - len(pruned))
    assert "Trials to run: 0" in tune(choices, 13, "--set", "rounds=4", "--prune").out


def test_without_a_tune_key_each_method_gets_its_declared_ranges(tune, pool):
    outcome = tune(BASE, 2)
    assert "Not tuned: F" in outcome.out
    assert set(tuned()["P"]["Result"]) == {"tau", "latent_size", "reconstruction_weight", "classification_weight"}
    assert pool.trained[0].options["latent_size"] == 8


def test_run_tuned_retrains_on_the_whole_pool_and_states_the_budget(tune, pool, fedbench):
    tune(LR, 4)
    assert fedbench("run", "s.yaml", "--tuned", "--rows", "F").status == 0
    settings = pool.trained[-1].settings
    assert (settings.lr, settings.validation) == (tuned()["F"]["Result"]["lr"], 0)
    assert pd.read_csv("runs/s/paper/results.csv").scored_on.tolist() == ["test"]
    page = Path("runs/s/paper/leaderboard.md")
    assert "(best of 4 trials on 15 validation labels)" in page.read_text(encoding="utf-8")

    for key, is_ignored in (("validation", True), ("F.validation", False)):
        printed = fedbench("run", "s.yaml", "--tuned", "--rows", "F", "--set", f"{key}=0.2").out
        assert ("--tuned ignores it" in printed) == ("on the test images after" in printed) == is_ignored

    assert fedbench("leaderboard", "s.yaml", "--tuned").status == 0
    assert "F (4 trials a study)" in Path("leaderboards/s/paper-tuned/leaderboard.md").read_text(encoding="utf-8")
    assert "under other settings" in fedbench("run", "s.yaml", "--tuned", "--rows", "F", "--set", "rounds=1").out
    Path("runs/s/paper/tuned.yaml").write_text("F: {Result: {lr: 0.0123}}")
    assert "lr=0.0123 (edited by hand)" in fedbench("run", "s.yaml", "--tuned", "--rows", "F").out


def test_a_swept_key_is_one_study_and_stays_swept(tune, pool, fedbench):
    tune(TAU + "grid: {tau: [0.3, 0.4]}", 2)
    assert [values["tau"] for values in proposals()][:1] == [0.165]
    assert tuned()["P"]["tau=0.3"] == tuned()["P"]["tau=0.4"]
    assert "--tuned changes nothing" in fedbench("run", "s.yaml", "--tuned", "--rows", "P").out
    assert [cell.options["tau"] for cell in pool.trained[2:]] == [0.3, 0.4]


def test_tuned_with_nothing_tuned_says_what_to_run(fedbench):
    outcome = fedbench("run", "quickstart", "--tuned", "--scale", "quick")
    assert (outcome.status, "Run `fedbench tune quickstart --scale quick" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("P: {tau: {low: 0.5, high: 0.1}}", "the range of tau is reversed"),
        ("P: {tau: {low: 0.5, high: 0.5}}", "the range of tau is empty"),
        ("P: {tau: {}}", "must be `{low: A, high: B}`"),
        ("P: {tau: []}", "at least two"),
        ("P: {tau: {low: -1, high: 1}}", "tau must be a number of at least 0"),
        ("P: {tau: {low: 0, high: 1, log: true}}", "must start above 0"),
        ("P: {tua: [1, 2]}", "unknown option 'tua'"),
        ("F: {tau: [1, 2]}", "the row 'F' runs fedavg: unknown option 'tau'"),
        ("F: {labeled: [0.1, 1]}", "defines the task"),
        ("F: {}", "fedavg declares no range"),
        ("P: {share_weights: {low: false, high: true}}", "has no order"),
        ("Q: {}", "unknown row 'Q'"),
    ],
)
def test_a_bad_range_is_refused_before_any_trial(tune, search, message):
    outcome = tune(f"{BASE}tune: {{{search}}}", 2, status=2)
    assert outcome.err.startswith("error: s.yaml:6: ")
    assert message in outcome.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(("name", "studies", "more"), [("fig4_1", 2, []), ("table4_3", 4, ["reconstruction_weight"])])
def test_the_thesis_suites_tune_tau(name, studies, more):
    found = planning.studies(Planner(suite.load(name), Selection()), prune=False)
    assert [(list(study.space), study.default.options["tau"]) for study in found] == [([*more, "tau"], 0.165)] * studies


def test_a_tuned_table_is_never_scored_on_the_suites_validation_share(tune, pool, fedbench):
    tune(LR.replace("clients: 2", "clients: 2, validation: 0.2"), 2)
    outcome = fedbench("run", "s.yaml", "--tuned")
    assert "(best of 2 trials on 30 validation labels)" in outcome.out
    assert set(pd.read_csv("runs/s/paper/results.csv").scored_on) == {"test"}


def test_a_key_without_effect_is_not_searched(tune):
    assert "momentum has no effect" in tune(BASE + "tune: {F: {momentum: [0, 0.9]}}", 2, status=2).err


def test_a_study_changes_only_its_own_entries_and_a_damaged_database_is_rebuilt(fedbench):
    base = "base: {dataset: digits, train_size: 120, test_size: 50, clients: 2, rounds: 1}\n"
    Path("two.yaml").write_text(base + "rows: {A: {method: fedprox}, B: {method: fedprox, lr: 0.01}}")
    fedbench("tune", "two.yaml", "--rows", "A", "--trials", 1)
    assert "the row 'B' is not tuned" in fedbench("run", "two.yaml", "--tuned").err

    values = Path("runs/two/paper/tuned.yaml")
    by_hand = "# mine\nA:\n  Result:\n    mu: 0.5\n    lr: 0.02\n"
    values.write_text(by_hand)
    Path("runs/optuna.db").write_bytes(Path("runs/optuna.db").read_bytes()[:5000])
    assert fedbench("tune", "two.yaml", "--rows", "B", "--trials", 1).status == 0
    assert values.read_text() == by_hand + "B:\n  Result:\n    mu: 0.01\n"
    assert len(json.loads(values.with_name("tuning.json").read_text())) == 2
    assert optuna_trials() and Path("runs/optuna.db.damaged").exists()

    Path("two.yaml").write_text(Path("two.yaml").read_text() + "\ntune: {A: }")
    assert "for 'B', which the suite no longer tunes" in fedbench("run", "two.yaml", "--tuned").err


def test_with_tune_on_one_columns_study_serves_all_the_columns(fedbench):
    Path("s.yaml").write_text("""
base: {dataset: digits, train_size: 200, clients: 2, rounds: 1, lr: 1e-6}
rows: {A: {method: fedavg}}
columns: {Other: {alpha: 0.1}, Here: {alpha: 7}}
tune: {A: {lr: [1e-6, 0.01]}}
tune_on: Here
""")
    assert "A / Here" in fedbench("tune", "s.yaml", "--columns", "Other").out
    assert [json.loads(path.read_text())["inputs"]["alpha"] for path in Path("runs/cells").glob("*/settings.json")] == [
        7,
        7,
    ]
    assert fedbench("run", "s.yaml", "--tuned", "--columns", "Other").status == 0
    assert (
        "lr=0.01 (best of 2 trials on 20 validation labels, in the column Here)"
        in Path("runs/s/paper/leaderboard.md").read_text()
    )


@pytest.mark.parametrize(("rank_by", "score", "best"), [("ece", "ece", 0), ("own_test_accuracy", "local_accuracy", 1)])
def test_a_study_optimizes_the_ranked_score_and_never_a_test_score(rank_by, score, best):
    def study_of(text):
        Path("s.yaml").write_text(text)
        return planning.studies(Planner(suite.load("s.yaml"), Selection()), prune=False)[0]

    default, study = study_of(LR), study_of(f"{LR}rank_by: {rank_by}")
    assert default.id == digest([default.default.id, {"lr": repr(default.space["lr"])}, False], 16) != study.id

    def finish(result):
        study.update_from(study.next_trial(Store(Path("runs"))), Record({}, [], [], result), has_run=True)

    for value in (0.0, 9.0):
        finish({"status": "done", "accuracy": 5 - value if best else value, score: value})
    finish({"status": "diverged"})
    assert study.best.number == best
    with pytest.raises(InputError, match=f"cannot be tuned for `{score}`"):
        finish({"status": "done", "accuracy": 50})


def test_values_that_all_columns_share_are_listed_once():
    text = BASE + "columns: {X: {alpha: 1}, Y: {alpha: 2}, Z: {alpha: 3}}\ntune_on: X\n"
    Path("s.yaml").write_text(text + "tune: {P: {lr: [0.1, 1]}, F: {lr: [0.1, 1]}}")
    planner = Planner(suite.load("s.yaml"), Selection(tuned=Path("values")))
    found = {
        (row, at): Finding({"lr": 0.1}, 2, 0, 15, planner.untuned_id(row, at), "X") for row in "PF" for at in "XYZ"
    }
    path = write_tuned(found, Path("values"))

    def shown():
        return tuning_grid.options(Table(Planner(suite.load("s.yaml"), planner.selection).plan(), Store(Path("runs"))))

    assert shown().body == [["P", "lr=0.1"], ["F (floor)", "lr=0.1"]]
    assert "best of 2 trials on 15 validation labels, in the column X." in shown().caption
    path.write_text(path.read_text().replace("0.1", "0.5", 1))
    assert [line[2] for line in shown().body] == ["X", "the others", "all"]
    assert shown().body[0][1] == "lr=0.5 (edited by hand)"
    Path("s.yaml").write_text(Path("s.yaml").read_text() + "\nrank_by: ece")
    assert "under other settings" in shown().body[2][1]
