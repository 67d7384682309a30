"""What must hold for each built-in method: the checks of `fedbench check`."""

import pytest
from helpers import make_cell, start

from fedbench.commands import conformance
from fedbench.plugins import registry


@pytest.mark.slow  # `scripts/update_versions.py` runs it, and enters no source that fails it.
@pytest.mark.parametrize("method", registry.methods())
def test_it_conforms_without_a_caution(method):
    for place in registry.method(method).label_places:
        assert [line for verdict, line in conformance.report(method, place) if verdict != "ok"] == [], place


@pytest.mark.parametrize("method", [name for name, method in registry.methods().items() if not method.uses_labels])
def test_no_label_reaches_an_unsupervised_method(method):
    clients = start(make_cell(method, labeled=1)).method.clients
    assert all(len(client.labeled) == 0 and (client.unlabeled.targets == -1).sum() == 40 for client in clients)
