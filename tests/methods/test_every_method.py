"""What must hold for each built-in method: the checks of `fedbench check`."""

from functools import cache

import pytest
from helpers import make_cell, start

from fedbench.commands import conformance
from fedbench.plugins import registry

CASES = [(name, place) for name, method in registry.methods().items() for place in method.label_places]
subject = cache(conformance.Subject)


@pytest.mark.parametrize("check", conformance.CHECKS)
@pytest.mark.parametrize(("method", "place"), CASES)
def test_it_conforms_without_a_caution(method, place, check):
    assert check(subject(method, place)) is None


@pytest.mark.parametrize("method", [name for name, method in registry.methods().items() if not method.uses_labels])
def test_no_label_reaches_an_unsupervised_method(method):
    clients = start(make_cell(method, labeled=1)).method.clients
    assert all(len(client.labeled) == 0 and (client.unlabeled.targets == -1).sum() == 40 for client in clients)
