import pytest
import torch
from fedbench.methods.semi_supervised.semifed import vote
from helpers import Constant, hash_of, make_cell, start, train

from fedbench import UNLABELED, kl_divergence
from fedbench.training.channel import size_in_bytes

IMAGE = torch.zeros(1, 1, 2, 2, dtype=torch.uint8)


def test_the_consistency_term():
    p = torch.tensor([[0.8, 0.2]])
    assert kl_divergence(p, torch.zeros(1, 2)).item() == pytest.approx(0.1927, abs=1e-4)
    assert kl_divergence(p, p.log()).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("order", [1, -1])
def test_only_confident_models_vote(order):
    models = [Constant(1 - confidence, confidence) for confidence in (0.95, 0.92, 0.89)][::order]
    assert vote(models, IMAGE, 2, confidence=0.9, needed=3).item() == UNLABELED
    assert vote(models, IMAGE, 2, confidence=0.9, needed=2).item() == 1


def test_confident_models_must_also_agree():
    assert vote([Constant(0.99, 0.01), Constant(0.01, 0.99)], IMAGE, 2, 0.9, needed=2).item() == UNLABELED


def test_labeling_rounds_keep_the_papers_fractions():
    method = start(make_cell("semifed", rounds=300, confidence=[0.9, 0.85, 0.7])).method
    assert method.labeling_rounds() == {50: 0.9, 100: 0.85, 200: 0.7}
    assert list(start(make_cell("semifed", rounds=50)).method.labeling_rounds()) == [8, 17, 33]


def test_labels_arrive_only_in_labeling_rounds_and_stay():
    run = start(make_cell("semifed", rounds=12, confidence=[0.3, 0.3, 0.2], agreement=1, augment=False))
    previous, changed_in = torch.cat(run.method.pseudo_labels), set()
    for number in range(1, 13):
        run.advance()
        labels = torch.cat(run.method.pseudo_labels)
        assert torch.equal(labels[previous != UNLABELED], previous[previous != UNLABELED])
        changed_in |= set() if torch.equal(labels, previous) else {number}
        previous = labels
    assert changed_in
    assert changed_in <= {2, 4, 8}


def test_a_confidence_above_one_is_consistency_only():
    without_voting = start(make_cell("semifed", rounds=2))
    without_voting.method.labeling_rounds = dict
    without_voting.advance()
    without_voting.advance()
    assert hash_of(train("semifed", confidence=1.1)) == hash_of(without_voting) != hash_of(train("semifed"))


def test_a_labeling_round_sends_each_client_the_other_models():
    run = train("semifed", rounds=1)
    model = size_in_bytes(run.method.global_model)
    assert run.federation.channel.bytes == {"up": 3 * model, "down": (3 + 3 * 3) * model}
