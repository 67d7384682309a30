"""How long cells will take on this hardware, and how much memory."""

import math
import time
from collections.abc import Sequence
from statistics import fmean

import torch
from torch.nn import functional as F

from fedbench.cell import Cell
from fedbench.data import scenario
from fedbench.data.arrays import Shape
from fedbench.data.sizes import sizes
from fedbench.method.probe import PIXELS
from fedbench.models import Classifier
from fedbench.models.base import Variant
from fedbench.models.cpu.layers import accelerate
from fedbench.plugins import loader, registry
from fedbench.reports.words import in_words as in_words
from fedbench.training.optimizer import Optimizer, OptimizerState
from fedbench.training.runtime import STREAMS

Network = tuple[str, Shape, Variant]

_WARM_UP_STEPS, _TIMED_STEPS = 2, 5
_LARGE_BATCH = 128  # Past this, time grows in proportion.
_FIXED_SECONDS = 1.0  # for the data, the models and the last evaluation
_FIXED_BYTES = 800 * 2**20  # for Python, torch and a batch of inference


def seconds_of_all(cells: Sequence[Cell], device: str) -> list[float]:
    return [cell_seconds(cell, device) for cell in cells]


def cell_seconds(cell: Cell, device: str) -> float:
    """The cell's estimated time: its number of steps × the measured time of one step × its method's `cost`."""
    settings, method = cell.settings, registry.method(cell.method)
    size = sizes(settings, cell.data)

    def epoch(images: int, batch_size: int) -> float:
        step = _step_seconds(_network(cell), max(2, min(images, batch_size)), settings.threads, device)
        return math.ceil(images / batch_size) * step

    client_epochs = settings.rounds * scenario.participant_count(settings) * settings.local_epochs
    kept = fmean(settings.imbalance ** (-rank / (cell.data.classes - 1)) for rank in range(cell.data.classes))
    seconds = method.cost * client_epochs * epoch(math.ceil(kept * size.pool / settings.clients), settings.batch_size)
    if size.at_server:
        seconds += settings.rounds * settings.server_epochs * epoch(size.at_server, settings.server_batch_size)
    if cell.probe:  # An encoder sees all the images once, which is a third of an epoch. Fitting takes as long.
        seconds += epoch(size.pool + (settings.test_size or cell.data.test_size), _LARGE_BATCH) * 2 / 3
    if public_epochs := method.public_workload(settings, method.Options(**cell.options)):
        images = settings.public_size or (cell.public_data.train_size if cell.public_data else size.held_out)
        seconds += public_epochs * epoch(images, _LARGE_BATCH)
    return _FIXED_SECONDS + seconds


def cell_bytes(cell: Cell) -> int:
    """A generous bound on a worker's memory, without the models that clients keep, which can move to disk."""
    data, (*_, width) = cell.data, _model_sizes(_network(cell))
    pixels, pool = math.prod(data.shape), sizes(cell.settings, data).pool
    probing = 5 * 4 * (pool + data.test_size) * (pixels if cell.options.get("encoder") == PIXELS else width)
    return _FIXED_BYTES + _training_bytes(cell) + pool * pixels + probing * bool(cell.probe)


def stacked_bytes(cell: Cell) -> int:
    """A generous bound on the memory of the clients that a GPU trains together: in lockstep, all of a round's."""
    clients = scenario.participant_count(cell.settings)
    return _training_bytes(cell) * (clients if _calls(cell, "lockstep") else min(clients, STREAMS))


def _training_bytes(cell: Cell) -> int:
    """A generous bound on the memory that training one client takes."""
    weights, activations, _ = _model_sizes(_network(cell))
    batch = min(cell.settings.batch_size, sizes(cell.settings, cell.data).pool) * (not cell.is_probe_row)
    return int(max(1, registry.method(cell.method).cost) * (8 * weights + 2 * batch * activations))


def client_model_bytes(cell: Cell) -> int:
    """Roughly what the clients' own models take with their optimizers' state, if the method keeps such models."""
    settings = cell.settings
    if not _calls(cell, "client_learners"):
        return 0
    copies = 3 if settings.optimizer != "sgd" else 1 + (settings.momentum > 0)
    return settings.clients * copies * _model_sizes(_network(cell))[0]


def _calls(cell: Cell, name: str) -> bool:
    return any(name in loader.identifiers(file) for file in loader.files(registry.method(cell.method)))


def _network(cell: Cell) -> Network:
    return cell.settings.model, cell.data.shape, Variant.of(cell.settings)


@loader.cached_until_unload
def _model_sizes(network: Network) -> tuple[int, int, int]:
    """Bytes of the weights, bytes that one image keeps for the backward pass, and the number of features."""
    model, kept = registry.backbone(*network), {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.data_ptr()] = tensor.nbytes
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(torch.zeros(2, *network[1]))
    weights = {weight.data_ptr(): weight.nbytes for weight in model.parameters()}
    return sum(weights.values()), sum(kept[key] for key in kept.keys() - weights.keys()) // 2, model.width


@loader.cached_until_unload
def _step_seconds(network: Network, batch_size: int, threads: int, device: str) -> float:
    timed_size = min(batch_size, _LARGE_BATCH)
    model = accelerate(Classifier(registry.backbone(*network), classes=2)).to(device)
    optimizer_state = OptimizerState(
        Optimizer("adam", lr=1e-3), [each for each in model.parameters() if each.requires_grad]
    )
    images, labels = torch.rand(timed_size, *network[1], device=device), torch.arange(timed_size, device=device) % 2
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    times = []
    for _ in range(_WARM_UP_STEPS + _TIMED_STEPS):
        started = time.perf_counter()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer_state.step(lr=1e-3)
        loss.item()  # Waits for the device.
        times.append(time.perf_counter() - started)
    torch.set_num_threads(previous_threads)
    return min(times[_WARM_UP_STEPS:]) * batch_size / timed_size


class Forecast:
    """The time left: the estimates, corrected by how fast the cells have really gone."""

    _PRIOR_SECONDS = 20  # The initial estimates weigh as much as this many seconds of observation.

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._estimates: dict[str, float] = {}
        self._left: dict[str, float] = {}
        self._last_seen: dict[str, float] = {}
        self._estimated = self._observed = float(self._PRIOR_SECONDS)

    def add(self, key: str, seconds: float, share_done: float = 0) -> None:
        self._estimates[key], self._left[key] = seconds, seconds * (1 - share_done)

    def advance(self, key: str, share_done: float, now: float) -> None:
        left = self._estimates[key] * (1 - share_done)
        if key in self._last_seen and share_done < 1:  # The first update may be a resume, the last a failure.
            self._estimated += self._left[key] - left
            self._observed += now - self._last_seen[key]
        self._left[key], self._last_seen[key] = left, now

    @property
    def share_done(self) -> float:
        return 1 - sum(self._left.values()) / sum(self._estimates.values())

    @property
    def pace(self) -> float:
        """The observed time over the estimated time."""
        return self._observed / self._estimated

    @property
    def seconds_left(self) -> float:
        left = self._left.values()
        return max(sum(left) / self.workers, max(left, default=0)) * self.pace
