"""Ordinary PyTorch gives the right number under every method."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import digits, hash_of, make_cell, start, train
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fedbench
from fedbench.commands.conformance import Subject
from fedbench.plugins import loader, registry
from fedbench.runner.run import Pause, run_cell
from fedbench.store import CellFolder
from fedbench.training.channel import size_in_bytes
from fedbench.training.runtime import Runtime
from fedbench.training.second_device import DEVICE, PretendDevice

pytestmark = pytest.mark.filterwarnings("ignore:.*(weight_norm|jit.script).* is deprecated")

MODELS = [f"{Path(__file__).with_name('ordinary_models.py')}:{name}" for name in ("Everything", "Wrapped")]
METHODS = [name for name in registry.methods() if name not in registry.probes()]
HEADER = """
import random, numpy as np, torch
from fedbench import *
from fedbench.methods.supervised.fedavg import FedAvg

class Mine(FedAvg):
"""


@pytest.fixture(autouse=True)
def no_maps(monkeypatch):
    monkeypatch.setattr("fedbench.evaluation.embeddings.tsne", lambda *_: [])  # Slow, and beside the point.


def mine(body):
    Path("mine.py").write_text(HEADER + body)
    loader.forget()
    return str(Path("mine.py").absolute()) + ":Mine"


def restarted(cell, runtime=None):
    return Subject(cell.method, "clients").restarted(cell, runtime or Runtime())


# The second model runs under one method for each way of holding and copying models.
KINDS = ("fedavg", "local", "pure_fssl", "fedmatch", "fedaux", "fl2", "rscfed", "fedema", "f_byol", "is_fedvae")
PAIRS = [(method, MODELS[0]) for method in METHODS] + [(method, MODELS[1]) for method in KINDS]


@pytest.mark.parametrize(("method", "model"), PAIRS, ids=lambda value: value.rpartition(":")[2])
def test_scoring_and_resuming_change_no_weight_and_nothing_frozen_moves(method, model):
    values = {"model": model, "train_size": 62, "test_size": 21, "clients": 2, "weight_decay": 0.01}
    scored = train(method, eval_every=1, **values)
    assert hash_of(scored) == hash_of(restarted(make_cell(method, eval_every=2, **values)))
    fresh = scored.method.new_backbone()
    name = "stem" if hasattr(fresh, "stem") else "norm"
    for predictor in scored.predictors():
        frozen = next(
            getattr(each, name) for each in predictor.modules() if type(each).__name__ == type(fresh).__name__
        )
        assert not any(each.training for each in frozen.modules())
        state = torch.nn.Module.state_dict if name == "stem" else lambda module: list(module.buffers())
        torch.testing.assert_close(state(frozen), state(getattr(fresh, name)), rtol=0, atol=0)


@settings(max_examples=2, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(method=st.sampled_from(["fedavg", "local", "fedmatch"]), every=st.integers(2, 4), seed=st.integers(0, 99))
def test_jobs_scoring_and_a_resume_change_no_weights(method, every, seed):
    cells = [make_cell(method, seed, model=model, rounds=3) for model in MODELS]
    base = {
        key: cells[0].value(key)
        for key in ("dataset", "train_size", "test_size", "clients", "labeled", "rounds", "batch_size")
    }
    rows = {str(at): {"method": method, "model": each.settings.model, **each.options} for at, each in enumerate(cells)}
    ran = fedbench.run({"base": base | {"eval_every": every}, "rows": rows, "seeds": [seed]}, jobs=2, quiet=True)
    assert ran.weights_hash.tolist() == [hash_of(restarted(cell)) for cell in cells]


def test_a_late_resume_leaves_spectral_norms_weights_alone():
    cell, folder = make_cell(model=MODELS[1], rounds=4, eval_every=4), CellFolder(Path("cell"))
    for pause in (Pause(after_round=3), Pause()):
        run_cell(cell, folder, digits, Runtime(), pause=pause)
    assert folder.record().result["weights_hash"] == hash_of(train(model=MODELS[1], rounds=4))


def test_a_model_that_was_left_in_eval_mode_trains_in_training_mode():
    backbone = registry.backbone(MODELS[1], (1, 8, 8))
    assert [module for module in backbone.modules() if not module.training] == [backbone.norm]


def test_recomputation_is_refused_only_where_it_would_give_wrong_gradients():
    model = MODELS[0].replace("Everything", "Recomputing")
    assert train(model=model).history.rounds[-1]["loss"] < 2.3
    for method in ("fedmatch", "pseudo_fssl"):
        with pytest.raises(fedbench.InputError, match="would get wrong gradients"):
            make_cell(method, model=model)


def test_samples_whose_images_are_replaced_lose_their_ids():
    client = start(make_cell()).method.clients[0]
    doubled = replace(
        client.labeled, images=client.labeled.images.repeat(2, 1, 1, 1), targets=client.labeled.targets.repeat(2)
    )
    assert next(client.batches(fedbench.Draw(doubled))).ids is None


def test_a_client_trains_as_on_a_fresh_copy():
    first, second = (start(make_cell(model=MODELS[0])).method for _ in range(2))
    for method in (first, second):
        for each in method.global_model.modules():
            each.p = 0  # Dropout draws from the global generator, which the clients share.
    *_, (_, after_others) = first.local_models(first.clients)
    ((_, alone),) = second.local_models(second.clients[-1:])
    torch.testing.assert_close(after_others.state_dict(), alone.state_dict(), rtol=0, atol=0)


def test_what_is_frozen_or_outside_the_state_dict_is_no_traffic():
    backbone = start(make_cell(model=MODELS[0])).method.new_backbone()
    moving = {each for name, each in backbone.state_dict(keep_vars=True).items() if not name.startswith("stem")}
    assert size_in_bytes(backbone) == sum(each.nbytes for each in moving)


def test_view_works_on_the_colour_images_that_a_decoder_gives():
    images = digits(None).train.images.repeat(3, axis=1)[::10]
    labels = digits(None).train.labels[::10]
    np.savez("colour.npz", x_train=images, y_train=labels, x_test=images[:60], y_test=labels[:60])
    cell = make_cell("pseudo_fssl", model=MODELS[0], dataset="colour.npz", rounds=1)
    run_cell(cell, CellFolder(Path("cell")), lambda _: fedbench.read_npz(Path("colour.npz")), Runtime())
    assert CellFolder(Path("cell")).record().status == "done"


def test_all_global_generators_follow_the_seed_across_a_resume():
    method = mine("""
    def loss(self, model, batch):
        return np.random.beta(2, 2) * random.random() * torch.rand(()) * super().loss(model, batch)
""")
    assert hash_of(train(method)) == hash_of(restarted(make_cell(method))) != hash_of(train())


def test_each_call_is_a_new_draw_that_follows_the_seed():
    def draws():
        method = start(make_cell()).method
        client = method.clients[0]
        kinds = (
            lambda: method.normal((3,), "noise"),
            lambda: method.permutation(9, "order", client),
            lambda: method.integers(9, 99, "lots"),
            lambda: client.viewed(fedbench.weak),
            lambda: next(client.batches(fedbench.Draw(client.labeled))).x,
        )
        return [(draw(), draw()) for draw in kinds]

    assert not any(torch.equal(*pair) for pair in draws())
    torch.testing.assert_close(draws(), draws())


def test_an_optimizer_of_torchs_is_checkpointed_and_nested_tensors_reach_the_device():
    method = mine("""
    def setup(self):
        super().setup()
        self.server = torch.optim.Adam(self.global_model.parameters(), 0.01)
        self.decay = torch.optim.lr_scheduler.StepLR(self.server, 1, 0.5)
        self.drift = {"all": [(torch.zeros(len(to_vector(self.global_model))),)]}

    def round(self, clients):
        before = to_vector(self.global_model).detach()
        super().round(clients)
        self.drift["all"][0][0].add_(to_vector(self.global_model).detach() - before)
        from_vector(before + 0.5 * self.drift["all"][0][0], self.global_model)
        for weight in self.global_model.parameters():
            weight.grad = weight.detach().sign()
        self.server.step()
        self.server.zero_grad()
        self.decay.step()
""")
    cell = make_cell(method, rounds=3)
    assert hash_of(restarted(cell)) == hash_of(train(method, rounds=3))
    with PretendDevice():
        assert Subject(method, "clients").train(cell, device=DEVICE).method.drift["all"][0][0].device == DEVICE


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("torch.nn.utils.parameters_to_vector(self.global_model.parameters())", "fedbench.to_vector"),
        ("__import__('sys').exit('no')", "the code called sys.exit('no')"),
    ],
)
def test_a_failure_names_its_cause(line, error):
    cell = make_cell(mine(f"    def round(self, clients): {line}"))
    run_cell(cell, CellFolder(Path("cell")), digits, Runtime())
    assert error in CellFolder(Path("cell")).record().result["error"]
