"""Stacked clients. They compute in float64 here, so that any difference beyond rounding shows."""

import pytest
import torch
from helpers import finish, make_cell, start

from fedbench.plugins import registry
from fedbench.runner import environment
from fedbench.training.runtime import GpuMode
from fedbench.training.stack import Stack

GPU = pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))
pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")
STEPS = {"train_size": 120, "batch_size": 8, "rounds": 2, "eval_every": 2, "optimizer": "sgd", "momentum": 0.5}
UNEVEN = "stacked; streams where the clients' batches differ in shape or number"


@pytest.fixture(autouse=True)
def stacked_steps(monkeypatch):
    steps, compute = [], Stack._compute
    monkeypatch.setattr(Stack, "_compute", lambda self, batch: steps.append(1) or compute(self, batch))
    torch.set_default_dtype(torch.float64)
    yield steps
    torch.set_default_dtype(torch.float32)


def assert_like_eager(cell, device="cpu"):
    runs = [finish(start(cell, device=torch.device(device), mode=mode)) for mode in (GpuMode.eager, GpuMode.stacked)]
    expected, weights = ([model.state_dict() for model in run.predictors()] for run in runs)
    torch.testing.assert_close(weights, expected, rtol=0, atol=1e-9)
    expected, metrics = ({k: v for k, v in run.history.rounds[-1].items() if "seconds" not in k} for run in runs)
    assert metrics == pytest.approx(expected, rel=1e-5)
    assert GpuMode.eager not in runs[1].federation.runtime.fallbacks.values()
    return environment.describe(runs[1].federation.runtime)["steps"]


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize(
    ("method", "values", "steps"),
    [
        ("pure_fssl", {"model": "resnet18", "rounds": 1, "lr": 1e-6, "clients": 2, "train_size": 80}, "stacked"),
        ("fedavg", {"model": "resnet8", "rounds": 1, "clients": 2, "train_size": 80}, "stacked"),
        ("fedavg", {"clients": 21, "train_size": 420}, UNEVEN),  # Two groups of ten share the stack, and one is left.
        ("pseudo_fssl", {"share_weights": True, "optimizer": "adam", "momentum": 0.0}, "stacked"),
        ("fixmatch", {"clip_norm": 1.0}, "stacked"),
        ("f_simclr", {}, "stacked"),
        ("local", {"partition": "per_class", "alpha": 2, "local_epochs": 2}, UNEVEN),  # Some clients finish early.
    ],
)
def test_stacking_keeps_the_weights_the_metrics_and_the_bytes(method, values, steps, device, stacked_steps):
    assert assert_like_eager(make_cell(method, **STEPS | values), device) == steps
    assert stacked_steps


@pytest.mark.parametrize(("train_size", "steps"), [(72, "stacked"), (16, UNEVEN)])
def test_the_record_says_if_uneven_clients_were_not_stacked(train_size, steps, stacked_steps):
    cell = make_cell("fedavg", **STEPS | {"train_size": train_size, "labeled": 1.0, "alpha": 1e5})
    assert assert_like_eager(cell) == steps
    assert bool(stacked_steps) == (steps == "stacked")


def test_after_a_round_no_model_keeps_a_stack_alive(stacked_steps):
    run = finish(start(make_cell("local", **STEPS), mode=GpuMode.stacked))
    weights = [weight for model in run.predictors() for weight in model.parameters()]
    assert stacked_steps
    assert all(weight.untyped_storage().nbytes() == weight.nbytes for weight in weights)


@pytest.mark.parametrize("method", ["flexmatch", "fedmatch", "orchestra"])
def test_a_step_that_cannot_be_stacked_is_replayed_for_each_client(method, stacked_steps):
    steps = assert_like_eager(make_cell(method, **STEPS))
    assert steps.startswith("stacked; streams where ") and steps != UNEVEN
    assert not stacked_steps


def test_models_that_differ_in_an_attribute_are_not_stacked(monkeypatch, stacked_steps):
    local = registry.method("local")
    setup, loss = local.setup, local.loss

    def with_scales(self):
        setup(self)
        for client in self.clients:
            self.learners[client].model.scale = 1.0 + client.index

    monkeypatch.setattr(local, "setup", with_scales)
    monkeypatch.setattr(local, "loss", lambda self, model, batch: model.scale * loss(self, model, batch))
    assert_like_eager(make_cell("local", **STEPS))
    assert not stacked_steps
