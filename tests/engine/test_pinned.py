"""Fails when a change alters results. If the change is in the harness and meant, raise ENGINE_VERSION and pin again."""

import pytest
from helpers import train

from fedbench.cell import ENGINE_VERSION

PINNED_VERSION = 1
# The second round's training loss. The tolerance allows for another kind of CPU.
PINNED_LOSSES = {
    "fedaux": 1.9209,
    "fedavg": 1.7724,
    "fedmatch": 47.0413,
    "local": 1.4174,
    "pseudo_fssl": 2.0484,
    "pure_fssl": 2.0948,
    "semifed": 1.8498,
}


@pytest.mark.parametrize("method", PINNED_LOSSES)
def test_losses_are_those_of_this_engine_version(method):
    assert ENGINE_VERSION == PINNED_VERSION
    loss = train(method, optimizer="sgd", lr=0.3, alpha=0.5).history.rounds[-1]["loss"]
    assert loss == pytest.approx(PINNED_LOSSES[method], rel=2e-3)
