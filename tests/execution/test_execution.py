import io
from pathlib import Path

import psutil
import pytest
from helpers import NO_DATA_DIR, make_cell, plan_of
from rich.console import Console

from fedbench.data import shared
from fedbench.execution import devices
from fedbench.execution.estimate import Forecast, cell_bytes, cell_seconds
from fedbench.execution.messages import WorkerSlot
from fedbench.execution.pool import Pool
from fedbench.execution.progress import Display
from fedbench.execution.staging import Staging
from fedbench.runner.run import load_scenario
from fedbench.store import Store


def test_a_killed_worker_costs_only_its_own_cell():
    store, doomed, other = Store(Path("runs")), make_cell(rounds=10_000), make_cell()
    store.ensure_writable()
    with Staging(store.root, NO_DATA_DIR, Console()) as staging, Pool([WorkerSlot()], store, staging) as pool:
        pool.submit("doomed", doomed)
        pool.submit("other", other)
        for key, update in pool.updates():
            if key == "doomed" and update.new_metrics and not update.ended:
                for worker in psutil.Process().children():
                    worker.kill()
    assert "lack of memory" in store.folder(doomed.id).record().result["error"]
    assert store.folder(doomed.id).checkpoint.exists()
    assert store.folder(other.id).record().status == "done"
    assert not psutil.Process().children()


def test_the_forecast_learns_the_real_speed_and_ignores_a_resume():
    forecast = Forecast(workers=2)
    for cell in "abcd":
        forecast.add(cell, 10_000)
    assert forecast.seconds_left == 20_000
    forecast.advance("a", 0.5, now=0)
    forecast.advance("a", 0.9, now=8000)  # half the estimated speed
    assert forecast.seconds_left == pytest.approx(31_000, rel=0.01)


def test_the_estimate_includes_work_on_public_images():
    short, long = (cell_seconds(make_cell("fedaux", pretrain_epochs=epochs), "cpu") for epochs in (0, 10**6))
    assert long > 10 * short


def test_a_terminal_gets_bars_in_which_names_stay_text():
    screen, forecast = io.StringIO(), Forecast(1)
    forecast.add("cell", 600)
    with Display(Console(file=screen, force_terminal=True, width=120), forecast, 1) as display:
        display.advance("cell", "[/bold] row", 0.5)
    assert all(part in screen.getvalue() for part in ("[/bold] row", "50%", "about 10 minutes left"))


def test_workers_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(devices, "try_all", lambda gpus: None)
    assert [slot.device for slot in devices.slots("auto", "eager", None, 1, 1, cells=9)] == ["cuda:0", "cuda:1"]
    assert [slot.device for slot in devices.slots("cuda", "eager", 3, 1, 1, cells=9)] == ["cuda:0", "cuda:1", "cuda:0"]
    on_dask = WorkerSlot("auto", number=3)
    assert str(devices.runtime(on_dask, make_cell()).device) == "cuda:1"


def test_the_auto_mode_replays_only_built_in_code_and_only_as_many_clients_as_fit(monkeypatch, tmp_path):
    def mode(cell, memory=2**34):
        monkeypatch.setattr("torch.cuda.mem_get_info", lambda gpu: (memory, memory))
        return devices.runtime(WorkerSlot("cuda", gpu_mode="auto"), cell).mode

    monkeypatch.setattr(devices, "visible", lambda: ["cuda:0"])
    (tmp_path / "mine.py").write_text("from fedbench.methods.supervised.fedavg import FedAvg\nclass Mine(FedAvg): ...")
    own = plan_of(tmp_path / "own.yaml", "rows: {Mine: {method: mine.py, dataset: digits}}").slots[0].cell
    assert (mode(make_cell()), mode(make_cell(), memory=2**20), mode(own)) == ("stacked", "eager", "eager")
    assert devices.runtime(WorkerSlot("cpu", gpu_mode="auto"), make_cell()).mode == "eager"


def test_the_default_jobs_fit_the_cores_and_memory_of_a_container(monkeypatch, tmp_path):
    monkeypatch.setattr(devices, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)

    def jobs(threads=1, cell_bytes=1):
        return len(devices.slots("cpu", "eager", None, threads, cell_bytes, cells=100))

    (tmp_path / "memory.max").write_text("max\n")
    assert jobs() == 64
    (tmp_path / "cpu.max").write_text("800000 100000\n")
    (tmp_path / "memory.max").write_text("3000\n")
    assert (jobs(), jobs(threads=4), jobs(cell_bytes=1000), jobs(cell_bytes=9000)) == (8, 2, 3, 1)


def test_the_memory_estimate_follows_the_model_and_the_batch():
    small, large, wide = (
        cell_bytes(make_cell("fedmatch", dataset="cifar10", train_size=5000, model=model, batch_size=size))
        for model, size in (("cnn", 16), ("resnet18_cifar", 16), ("resnet18_cifar", 256))
    )
    assert small < 2**30 < large < wide / 3


def test_fewer_cells_than_cores_get_advice(fedbench, monkeypatch):
    monkeypatch.setattr(devices, "cores", lambda: 8)
    arguments = ["--scale", "smoke", "--rows", "Labels only", "--device", "cpu", "--dry-run"]
    assert "uses 2 of 8 cores" in (text := fedbench("run", "table4_3", *arguments).out)
    assert "--set threads=4" in text


def test_workers_map_one_copy_of_a_dataset_which_goes_with_the_command():
    Path("runs/.shared-of-a-killed-command").mkdir(parents=True)
    cell = make_cell()
    with Staging(Path("runs"), NO_DATA_DIR, Console()) as staging:
        staging.prepare(cell)
        with Staging(Path("runs"), NO_DATA_DIR, Console()):
            assert len(list(Path("runs").glob(".shared-*"))) == 2
        dataset = shared.loader(staging.folder)(cell.data)
        shards = load_scenario(cell, lambda _: dataset).shards
        assert dataset.fingerprint == cell.data.fingerprint
        assert all(shard.images.source is dataset.train.images for shard in shards)
        assert str(shared.file_of(cell.data, staging.folder)) in [each.path for each in psutil.Process().memory_maps()]
    assert not list(Path("runs").glob(".shared-*"))
