"""The GPU path. A CPU imitates its recording and its interleaving, but neither CUDA's graphs nor its streams."""

import re
from types import SimpleNamespace

import pytest
import torch
from helpers import finish, hash_of, make_cell, start

from fedbench import Batch
from fedbench.evaluation.classifiers import weights_hash
from fedbench.plugins import registry
from fedbench.runner import environment
from fedbench.training.cuda_graphs import recorders
from fedbench.training.cuda_graphs.replay import Replayer
from fedbench.training.runtime import GpuMode

TRAINED = [name for name, each in registry.methods().items() if not re.search("probes|closed_form", each.__module__)]
STEPS = {"train_size": 150, "batch_size": 10, "rounds": 3, "eval_every": 3, "partition": "per_class", "alpha": 2}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def metrics(run):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in run.history.rounds]


@pytest.mark.parametrize("method", ["fedavg", "pseudo_fssl", "is_fedvae"])  # Conformance compares all methods' weights.
def test_replaying_side_by_side_keeps_the_weights_the_metrics_and_the_bytes(method, monkeypatch):
    recorded = []
    monkeypatch.setattr("fedbench.training.runtime.tape", lambda step: recorded.append(1) or recorders.tape(step))
    cell = make_cell(method, schedule="cosine", **STEPS)
    eager, replayed = finish(start(cell)), finish(start(cell, mode=GpuMode.streams))
    assert recorded
    assert GpuMode.eager not in replayed.federation.runtime.fallbacks.values()
    assert hash_of(replayed) == hash_of(eager)
    assert metrics(replayed) == [pytest.approx(row, rel=1e-5) for row in metrics(eager)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda loss, labels: loss * (1 + labels[0].item()), "reads a tensor's value"),
        (lambda loss, labels: loss * labels[labels > 3].sum(), "indexes with a mask"),
        (lambda loss, labels: loss * len(labels.unique()), "depends on values"),
        (lambda loss, labels: loss * loss.new_tensor([1, 2]).sum(), "from Python's values"),
    ],
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_a_step_that_cannot_be_captured_runs_eagerly_and_says_so(spoil, cause, device, monkeypatch, caplog):
    fedavg = registry.method("fedavg")
    honest = fedavg.loss
    monkeypatch.setattr(fedavg, "loss", lambda self, model, batch: spoil(honest(self, model, batch), batch.y))
    cell = make_cell(optimizer="sgd", lr=1e-3, **STEPS)
    eager, run = (finish(start(cell, device=torch.device(device), mode=GpuMode(mode))) for mode in ("eager", "graphs"))
    torch.testing.assert_close(run.predictors()[0].state_dict(), eager.predictors()[0].state_dict())
    assert caplog.text.count("runs eagerly") == 1
    assert cause in environment.describe(run.federation.runtime)["steps"]


@pytest.mark.parametrize("method", TRAINED)
def test_bfloat16_stays_near_float32_and_is_a_cell_of_its_own(method):
    full, reduced = (make_cell(method, rounds=1, lr=1e-4, precision=each) for each in ("float32", "bfloat16"))
    assert full.key != reduced.key
    name = "server_loss" if full.settings.labels_at == "server" else "loss"
    expected, loss = (finish(start(cell)).history.rounds[0][name] for cell in (full, reduced))
    assert loss != expected
    assert loss == pytest.approx(expected, rel=0.05, abs=0.02)


@needs_gpu
@pytest.mark.parametrize("mode", [GpuMode.graphs, GpuMode.streams, GpuMode.stacked])
@pytest.mark.parametrize("method", TRAINED)
def test_cuda_graphs_follow_the_eager_step(method, mode):
    cell, gpu = make_cell(method, optimizer="sgd", lr=0.01, momentum=0.5, **STEPS), torch.device("cuda:0")
    eager, replayed = finish(start(cell, device=gpu)), finish(start(cell, device=gpu, mode=mode))
    assert GpuMode.eager not in replayed.federation.runtime.fallbacks.values()
    for own, expected in zip(replayed.history.rounds, eager.history.rounds, strict=True):
        assert own["loss"] == pytest.approx(expected["loss"], rel=1e-2, abs=1e-3)
        assert (own["bytes_up"], own["bytes_down"]) == pytest.approx(
            (expected["bytes_up"], expected["bytes_down"]), 0.01
        )


@needs_gpu
@pytest.mark.parametrize("mode", [GpuMode.eager, GpuMode.graphs])
def test_fedavgs_round_never_waits_for_the_gpu(mode):
    run = start(make_cell(**STEPS), device=torch.device("cuda:0"), mode=mode)
    run.advance()
    run.federation.begin(2)
    torch.cuda.set_sync_debug_mode("error")
    try:
        run.method.round(run.method.clients)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert run.federation.end()["active_clients"] == 3


@needs_gpu
def test_the_deterministic_mode_repeats_itself(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    runs = [finish(start(make_cell(), device=torch.device("cuda:0"), mode=GpuMode.deterministic)) for _ in range(2)]
    torch.use_deterministic_algorithms(False)
    assert weights_hash(runs[0].predictors()) == weights_hash(runs[1].predictors())


def test_a_recording_that_cuda_refuses_fails_the_cell_and_names_the_remedy():
    def refuse(step):
        raise RuntimeError("operation not permitted when stream is capturing")

    runtime = SimpleNamespace(device=torch.device("cuda"), recorder=refuse, fallbacks={})
    replayer, batch = Replayer(lambda batch: None, runtime), Batch((), torch.zeros(2))
    with pytest.raises(RuntimeError, match="--gpu-mode eager"):
        for _ in range(3):
            replayer(batch)
