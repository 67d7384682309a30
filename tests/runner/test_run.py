import json
import re
import weakref

import numpy as np
import psutil
import pytest
import torch
from helpers import digits, finish, hash_of, make_cell, start, train

from fedbench.core.errors import InputError
from fedbench.plugins import registry
from fedbench.runner import checkpoint
from fedbench.runner.run import Pause, run_cell
from fedbench.store import CellFolder
from fedbench.training.channel import Channel
from fedbench.training.runtime import Runtime


class Killed(BaseException):
    pass


def run(cell, folder, die_after_stages=None, device="cpu"):
    stages = []

    def report(share_done, new_metrics):
        stages.extend([share_done] * new_metrics)
        if len(stages) == die_after_stages:
            raise Killed

    run_cell(cell, folder, digits, Runtime(torch.device(device)), report)
    return folder.record()


def without_times(rows):
    return [{key: value for key, value in row.items() if "seconds" not in key} for row in rows]


# The conformance checks resume every method. These also compare the metrics, through `run_cell`.
CASES = [("fedaux", {}), ("is_fedvae", {}), ("pseudo_fssl", {"share_weights": True})]


@pytest.mark.parametrize(("method", "options"), CASES)
def test_killed_after_every_stage_a_method_resumes_to_the_same_weights(method, options, tmp_path):
    cell = make_cell(method, rounds=4, participation=0.7, **options)
    whole = run(cell, CellFolder(tmp_path / "whole"))
    assert whole.status == "done"

    folder = CellFolder(tmp_path / "killed")
    for _ in range(len(whole.preparation) + len(whole.rounds) - 1):
        with pytest.raises(Killed):
            run(cell, folder, die_after_stages=1)
    resumed = run(cell, folder, die_after_stages=1)  # One stage is left, so it ends before it could be killed.
    assert resumed.result["weights_hash"] == whole.result["weights_hash"]
    assert without_times(resumed.rounds) == without_times(whole.rounds)
    assert not folder.checkpoint.exists()


@pytest.mark.parametrize("method", ["fedavg", "pseudo_fssl", "fedaux"])  # Conformance resumes every method.
def test_a_kill_while_saving_keeps_the_previous_checkpoint(method, tmp_path, monkeypatch):
    cell, folder = make_cell(method, rounds=4, eval_every=4, train_size=60), CellFolder(tmp_path)
    with pytest.raises(Killed):
        run(cell, folder, die_after_stages=2)
    saved = folder.checkpoint.read_bytes()

    def torn_save(state, file):
        file.write(b"half")
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(torch, "save", torn_save)
        run(cell, folder)
    assert folder.checkpoint.read_bytes() == saved
    resumed = start(cell)
    resumed._resume(folder)
    assert len(finish(resumed).history.rounds) == 4
    assert hash_of(resumed) == hash_of(finish(start(cell)))


def test_a_flipped_bit_in_a_checkpoint_restarts_the_cell(tmp_path, caplog):
    cell, folder = make_cell(), CellFolder(tmp_path)
    with pytest.raises(Killed):
        run(cell, folder, die_after_stages=1)
    content = bytearray(folder.checkpoint.read_bytes())
    content[len(content) // 2] ^= 64
    folder.checkpoint.write_bytes(content)
    assert run(cell, folder).result["weights_hash"] == hash_of(train())
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_divergence_stops_the_cell_and_names_round_and_client(tmp_path, optimizer):
    record = run(make_cell(lr=1e6, optimizer=optimizer), CellFolder(tmp_path))
    assert record.status == "diverged"
    assert re.match(r"in round [12], the loss of client 0 is", record.result["error"])
    assert "accuracy" not in record.result


def test_a_failed_cell_is_recorded_and_retried(tmp_path, monkeypatch):
    cell, folder = make_cell(), CellFolder(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(registry.method("fedavg"), "loss", lambda *_: (tmp_path / "my work" / "x").read_text())
        assert run(cell, folder).result["error"] == "FileNotFoundError: [Errno 2] No such file or directory: 'x'"
        patch.setattr(registry.method("fedavg"), "loss", lambda *_: 1 / 0)
        assert run(cell, folder).result["error"] == "ZeroDivisionError: division by zero"
    assert "Traceback" in folder.traceback.read_text()
    assert run(cell, folder).status == "done"
    assert not folder.traceback.exists()


@pytest.mark.parametrize("value", [{1, 2}, [torch.nn.Linear(1, 1)]])
def test_state_that_cannot_be_restored_is_an_error_not_a_silent_loss(tmp_path, monkeypatch, value):
    monkeypatch.setattr(registry.method("fedavg"), "round", lambda self, clients: setattr(self, "memory", value))
    assert "self.memory" in run(make_cell(), CellFolder(tmp_path)).result["error"]


def test_arrays_state_dicts_and_attributes_from_a_constructor_come_back_as_they_were(tmp_path, monkeypatch):
    fedavg = registry.method("fedavg")
    original = fedavg.__init__
    monkeypatch.setattr(fedavg, "__init__", lambda self, *given: original(self, *given) or setattr(self, "memory", []))
    first, second = start(make_cell()), start(make_cell())
    first.method.memory += [np.float32(0.1), np.arange(3), {np.int64(2): 1}, torch.nn.Linear(1, 1).state_dict()]
    checkpoint.save(first._capture(), CellFolder(tmp_path).checkpoint)
    second._resume(CellFolder(tmp_path))
    assert repr(second.method.memory[:2]) == repr(first.method.memory[:2])
    torch.testing.assert_close(second.method.memory[2:], first.method.memory[2:])


def test_the_last_round_is_reported_though_an_earlier_one_scored_higher(tmp_path, monkeypatch):
    fedavg = registry.method("fedavg")
    honest = fedavg.round

    def spoil_the_last(self, clients):
        honest(self, clients)
        self.global_model.head.weight.data *= -1 if self.round_number == 3 else 1

    monkeypatch.setattr(fedavg, "round", spoil_the_last)
    record = run(make_cell(rounds=3, local_epochs=5), CellFolder(tmp_path))
    curve = [row["curve_accuracy"] for row in record.rounds]
    assert record.result["accuracy"] == curve[-1] < max(curve) - 20


@pytest.mark.parametrize("larger", [{"clients": 100}, {"rounds": 12}])
def test_fedavg_holds_no_more_models_with_more_clients_or_rounds(larger, monkeypatch):
    def most_weights_alive(**values):
        counts, up = [], Channel.up

        def counting(self, model):
            counts.append(sum(ref() is not None for ref in made))
            return up(self, model)

        with monkeypatch.context() as patch:
            patch.setattr(Channel, "up", counting)
            made.clear()
            train(**{"train_size": 200, "clients": 2, "rounds": 2} | values)
        return max(counts)

    made, deepcopy = [], torch.nn.Parameter.__deepcopy__

    def noting(self, memo):
        twin = deepcopy(self, memo)
        made.append(weakref.ref(twin))
        return twin

    monkeypatch.setattr(torch.nn.Parameter, "__deepcopy__", noting)
    assert 0 < most_weights_alive(**larger) == most_weights_alive()


def test_stored_weights_are_the_evaluated_models(tmp_path):
    cell, folder = make_cell("local"), CellFolder(tmp_path)
    record, fresh = run(cell, folder), start(cell)
    stored = torch.load(folder.weights)
    for model, index in zip(fresh.predictors(), stored["model_of_client"], strict=True):
        model.load_state_dict(stored["models"][index])
    assert hash_of(fresh) == record.result["weights_hash"]


def test_a_cell_with_validation_is_scored_on_it(tmp_path):
    result = run(make_cell(validation=0.25), CellFolder(tmp_path)).result
    assert (result["scored_on"], result["scored_images"]) == ("validation", 30)


def test_a_record_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "result.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade FedBench"):
        CellFolder(tmp_path).record()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", registry.methods())
def test_cuda_follows_the_cpu_and_resumes(method, tmp_path):
    cell, folder = make_cell(method, optimizer="sgd"), CellFolder(tmp_path / "cuda")
    if not cell.is_probe_row:  # Its one stage leaves no checkpoint.
        with pytest.raises(Killed):
            run(cell, folder, die_after_stages=1, device="cuda:0")
    on_gpu, on_cpu = run(cell, folder, device="cuda:0"), run(cell, CellFolder(tmp_path / "cpu"))
    assert on_gpu.status == "done"
    figure = next(name for name in ("loss", "server_loss", "curve_accuracy") if name in on_cpu.rounds[0])
    assert on_gpu.rounds[0][figure] == pytest.approx(on_cpu.rounds[0][figure], rel=0.05)


def test_stages_that_are_short_beside_a_checkpoint_share_one(tmp_path, monkeypatch):
    monkeypatch.setattr("fedbench.runner.run.WORK_PER_SAVE", 10**9)
    assert run(make_cell(rounds=5), CellFolder(tmp_path), die_after_stages=2).status == "done"


@pytest.mark.parametrize("method", ["local", "fedmatch", "pseudo_fssl"])
def test_client_models_that_do_not_fit_live_on_disk_with_the_same_result(method, tmp_path):
    cell, folder = make_cell(method, rounds=3), CellFolder(tmp_path / "cell")
    run = start(cell, memory=1, scratch=tmp_path)
    mapped = [each for each in psutil.Process().memory_maps(grouped=False) if each.path.startswith(str(tmp_path))]
    addresses = [[int(end, 16) for end in each.addr.split("-")] for each in mapped]
    weights = list(run.method.learners[run.method.clients[1]].model.parameters())
    assert all(any(low <= weight.data_ptr() < high for low, high in addresses) for weight in weights)
    assert sum(each.rss for each in mapped) == 0

    for _ in range(3):
        run_cell(cell, folder, digits, Runtime(memory=1), pause=Pause(after_seconds=0))
    assert folder.record().result["weights_hash"] == hash_of(train(method, rounds=3))


def test_a_restored_checkpoint_does_not_stay_mapped(tmp_path, monkeypatch):
    cell, folder, mapped = make_cell("local", rounds=3), CellFolder(tmp_path / "cell"), []
    start(cell).complete(folder, Pause(after_round=1))
    resumed = start(cell)
    monkeypatch.setattr(
        type(resumed.method), "round", lambda *_: mapped.extend(m.path for m in psutil.Process().memory_maps())
    )
    resumed.complete(folder, Pause(after_round=2))
    assert mapped and str(folder.checkpoint) not in mapped
