import io
from pathlib import Path

import psutil
import pytest
from helpers import NO_DATA_DIR, make_cell
from rich.console import Console

from fedbench.execution import devices
from fedbench.execution.estimate import Forecast, cell_seconds
from fedbench.execution.pool import Pool
from fedbench.execution.progress import Display
from fedbench.results.store import Store


def test_a_killed_worker_costs_only_its_own_cell():
    store, doomed, other = Store(Path("runs")), make_cell(rounds=10_000), make_cell()
    with Pool(["cpu"], store, NO_DATA_DIR) as pool:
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
    assert devices.for_workers("auto", None, threads=1) == ["cuda:0", "cuda:1"]
    assert devices.for_workers("cuda", 3, threads=1) == ["cuda:0", "cuda:1", "cuda:0"]
    assert devices.for_workers("cpu", None, threads=1024) == ["cpu"]
