from importlib import import_module

import pytest
from helpers import make_cell, plan_of

from fedbench.config import suite
from fedbench.config.plan import Planner, Selection
from fedbench.core.errors import InputError
from fedbench.plugins import loader, registry

LAYERED = """
base: {dataset: digits, rounds: 1, clients: 1, local_epochs: 1, batch_size: 2, eval_every: 1}
rows:
  A: {method: fedavg, batch_size: 5, eval_every: 5}
  v1.5: {method: pseudo_fssl}
columns:
  X: {local_epochs: 4, batch_size: 4, eval_every: 4}
scales:
  quick:
    clients: 3
    local_epochs: 3
    tau: 0.3
    seeds: [7]
    rows: {A: {eval_every: 6}}
seeds: [0, 1]
"""


@pytest.fixture
def plan(tmp_path):
    return lambda text, **selection: plan_of(tmp_path / "s.yaml", text, **selection)


def test_later_layers_win(plan):
    first, second = (slot.cell for slot in plan(LAYERED, scale="quick").slots)
    settings = first.settings
    assert (settings.rounds, settings.clients, settings.local_epochs) == (1, 3, 4)
    assert (settings.batch_size, settings.eval_every, first.seed) == (5, 6, 7)
    assert (first.options, second.options["tau"]) == ({}, 0.3)


def test_set_replaces_base_and_scale_and_says_who_keeps_a_value(plan):
    made = plan(LAYERED, scale="quick", assignments=["clients=9", "batch_size=9", "seeds=[3, 4]"])
    assert [(s.cell.settings.clients, s.cell.settings.batch_size, s.cell.seed) for s in made.slots] == [
        (9, 5, 3),
        (9, 4, 3),
        (9, 5, 4),
        (9, 4, 4),
    ]
    (notice,) = made.notices
    assert "the column 'X', the row 'A'" in notice


def test_set_on_a_row_beats_everything(plan):
    made = plan(LAYERED, scale="quick", assignments=["A.eval_every=9", "v1.5.tau=1e-1"])
    assert (made.slots[0].cell.settings.eval_every, made.slots[1].cell.options["tau"]) == (9, 0.1)


def test_grid_makes_columns_and_equal_cells_run_once(plan):
    made = plan("""
base: {dataset: digits}
rows: {P: {method: pseudo_fssl}, F: {method: fedavg}}
grid: {clients: [3, 5], tau: [0.1, 2e-1]}
""")
    assert [slot.column for slot in made.slots[:2]] == ["clients=3, tau=0.1", "clients=3, tau=2e-1"]
    assert (len(made.slots), len(made.distinct)) == (8, 6)


def test_spelling_does_not_change_a_cell(plan):
    clean = plan("base: {dataset: digits, lr: 0.0001, train_size: 1000, alpha: 1.0}\nrows: {A: {method: fedavg}}")
    typed = plan(
        "\ufeffbase: {dataset: Digits, lr: 1e-4, train_size: 1e3, alpha: 1, model: CNN}\r\n"
        "rows: {B: {method: FedAvg, optimizer: Adam}}"
    )
    assert clean.slots[0].cell.id == typed.slots[0].cell.id


def test_anchors_and_merges_work(plan):
    made = plan("rows:\n  A: &a {method: fedavg, dataset: digits, rounds: 3}\n  B: {<<: *a, rounds: 4}")
    assert [slot.cell.settings.rounds for slot in made.slots] == [3, 4]


def test_a_key_covers_what_the_method_uses_and_nothing_else():
    key = make_cell().key
    assert make_cell(momentum=0.9, public="cifar100", public_size=10, min_client_size=3).key == key
    changes = [{"seed": 1}, {"lr": 0.5}, {"public": 0.1}, {"optimizer": "sgd"}, {"optimizer": "sgd", "momentum": 0.9}]
    assert len({key, *(make_cell(**change).key for change in changes)}) == 1 + len(changes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  rouns: 3", "s.yaml:3: unknown key 'rouns'. Did you mean 'rounds'?"),
        ("  rounds: many", "s.yaml:3: rounds must be a whole number of at least 1, not 'many'"),
        ("  rounds: true", "s.yaml:3: rounds must be a whole number"),
        ("  rounds: 2.5", "s.yaml:3: rounds must be a whole number"),
        ("  labeled: 20", "s.yaml:3: labeled must be a number above 0 and at most 1, not 20"),
        ("  lr: .nan", "s.yaml:3: lr must be a number above 0"),
        ("  alpha: 0", "s.yaml:3: alpha must be a number above 0"),
        ("  optimizer: lion", "s.yaml:3: optimizer must be adam or adamw or sgd, not 'lion'"),
        ("  model: resnet", "s.yaml:3: unknown model 'resnet'. Did you mean 'resnet"),
        ("  tau: 0.2", "s.yaml:3: 'tau' is an option of pseudo_fssl, not of fedavg"),
        ("  clients: 2000", "s.yaml:3: 2,000 clients of at least 1 need 2,000 images, but the pool has 1,437"),
        ("  train_size: 5000", "s.yaml:3: train_size is 5,000, but the dataset has 1,437"),
        ("  labeled: 0.0001", "s.yaml:3: a labeled share of 0.0001 leaves the 1,437 images with no label"),
        ("  public: cifar", "s.yaml:3: unknown dataset 'cifar'. Did you mean 'cifar10'?"),
        ("  public: mine.npz", "mine.npz does not exist"),
        ("  dataset: mnist", "s.yaml:3: 'dataset' is given twice"),
        ("  seeds: [0]", "s.yaml:3: `seeds` belongs at the top"),
        ("  lr: [1, 2", "invalid YAML"),
        ("  lr: 2024-13-45", "s.yaml:3: lr must be a number"),
        ("  lr: !!python/name:os.system", "s.yaml:3: the tag"),
        ("  lr: " + "[" * 30 + "]" * 30, "nested more than 20 deep"),
        ("  lr: &a [*a]", "nested more than 20 deep"),
        ("lr: 1", "s.yaml:3: `lr` is a setting, so it belongs under `base`"),
        ("  train_size: 3", "s.yaml:3: 10 clients of at least 1 need 10 images, but the pool has 3"),
        ("  rounds: " + "9" * 400, "s.yaml:3: rounds is past the limit"),
        ("  lr:\xa00.1\n  rounds: 2", "Line 3 has a non-breaking space"),
        ("  lr: \x01", "s.yaml:3: the file holds a control character"),
        ('  lr: "\\U99999999"', "invalid YAML in a directive or a \\U escape"),
        ("seed: 1", "s.yaml:3: unknown key 'seed'. Did you mean 'seeds'?"),
        ("seeds: [1, 1]", "s.yaml:3: seeds must differ"),
        ("reported: {B: {}}", "s.yaml:3: unknown row 'B'"),
        ("scales: {quick: {rouns: 1}}", "s.yaml:3: unknown key 'rouns'"),
        ("scales: {../up: {}}", "must be one word"),
    ],
)
def test_bad_input_names_file_line_and_cause(plan, line, message):
    with pytest.raises(InputError) as error:
        plan(f"base:\n  dataset: digits\n{line}\nrows:\n  A: {{method: fedavg}}\n")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{method: fedavgg, dataset: digits}", "unknown method 'fedavgg'. Did you mean 'fedavg'?"),
        ("{method: fedavg}", "has no `dataset`"),
        ("{dataset: digits}", "needs a `method`"),
        ("{method: fedaux, dataset: digits}", "fedaux needs `public`"),
        ("{method: fedaux, dataset: digits, public: digits}", "the public dataset is the clients' own"),
        ("{method: fedavg, dataset: digits, role: flor}", "Did you mean 'floor'?"),
        ("{method: fedavg, dataset: digits, partition: per_class, clients: 144}", "need 1,440 images"),
        ("{method: semifed, dataset: digits, confidence: [1, 1]}", "a list of 3"),
    ],
)
def test_bad_rows(plan, row, message):
    with pytest.raises(InputError, match=r"s\.yaml:2: ") as error:
        plan(f"rows:\n  A: {row}\n")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"scale": "quik"}, "--scale: unknown scale 'quik'. Did you mean 'quick'?"),
        ({"rows": ["a"]}, "--rows: unknown row 'a'. Did you mean 'A'?"),
        ({"assignments": ["rounds"]}, "--set rounds: write KEY=VALUE"),
        ({"assignments": ["rounds=-1"]}, "--set rounds=-1: rounds must be"),
        ({"assignments": ["B.rounds=1"]}, "unknown row 'B'"),
        ({"assignments": ["A.tau=1"]}, "not of fedavg"),
    ],
)
def test_bad_selections(plan, selection, message):
    with pytest.raises(InputError) as error:
        plan(LAYERED, **selection)
    assert message in str(error.value)


def test_the_code_version_covers_constants_from_another_method_file(tmp_path, monkeypatch):
    package = import_module("fedbench.methods")
    (tmp_path / "numbers.py").write_text("SCALE = 0.125")
    (tmp_path / "mine.py").write_text("from .numbers import SCALE\nclass Mine: ...")
    monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
    assert tmp_path / "numbers.py" in loader.files(import_module("fedbench.methods.mine").Mine)


def test_a_row_with_another_partition_is_pointed_out(plan):
    rows = "base: {dataset: digits}\nrows: {A: {method: fedaux, public: 0.2}, F: {method: fedavg, role: floor}}"
    assert plan(rows).cautions == ["A differs from F in public, so their clients do not hold the same images."]
    assert plan(rows, assignments=["public=0.2"]).cautions == []


def test_aliases_cannot_blow_up_a_small_file(plan):
    levels = "\n".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 10))
    with pytest.raises(InputError, match="expands to more than"):
        plan(f"a0: &a0 0\n{levels}")


@pytest.mark.parametrize("name", registry.suites())
def test_built_in_suites_are_valid_at_three_scales(name):
    loaded = suite.load(name)
    assert list(loaded.scales) == ["paper", "quick", "smoke"]
    assert loaded.floor
    seeds = {scale: Planner(loaded, Selection(scale)).plan().slots[-1].cell.seed for scale in loaded.scales}
    assert seeds["smoke"] == 0


def test_an_exponent_is_a_number_in_a_file_a_grid_a_range_and_an_assignment(tmp_path):
    text = "base: {dataset: digits}\nrows: {A: {method: fedavg%s}}\n"
    plans = [
        plan_of(tmp_path / "s.yaml", text % ", lr: 0.0001"),
        plan_of(tmp_path / "s.yaml", text % ", lr: 1e-4" + "tune: {A: {lr: {low: 1e-4, high: 1e-2}}}"),
        plan_of(tmp_path / "s.yaml", text % "" + "grid: {lr: [1e-4]}"),
        plan_of(tmp_path / "s.yaml", text % "", assignments=["lr=1e-4"]),
    ]
    assert len({plan.slots[0].cell.id for plan in plans}) == 1
    assert plans[1].suite.tune["A"]["lr"].low == 0.0001
