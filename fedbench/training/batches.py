"""What a client holds, and the one batcher that every method shares."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import torch
from torch import Tensor

from fedbench.core.seeding import torch_seed
from fedbench.core.settings import Settings
from fedbench.data.arrays import UNLABELED, Rows
from fedbench.data.augment import AugmentRng, View, weak

# Views are computed for many steps at once, on about this many pixel values: few calls, and still in the cache.
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Samples:
    images: Tensor  # (N, C, H, W) bytes, or floats of any shape, which batches hold as they are
    targets: Tensor  # (N, ...): labels, UNLABELED, or whatever else a loss needs for each image
    ids: Tensor | None = None  # (N,): which of the clients' images they are, so that pseudo-labels can be scored

    @classmethod
    def without_labels(cls, images: Tensor) -> "Samples":
        return cls(images, torch.full((len(images),), UNLABELED, device=images.device))

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: Tensor | slice) -> "Samples":
        return Samples(self.images[index], self.targets[index], None if self.ids is None else self.ids[index])

    def __add__(self, other: "Samples") -> "Samples":
        ids = None if self.ids is None or other.ids is None else torch.cat([self.ids, other.ids])
        return Samples(torch.cat([self.images, other.images]), torch.cat([self.targets, other.targets]), ids)


@dataclass(frozen=True)
class Draw:
    """What a batch is drawn from, and which views of each image it holds."""

    samples: Samples
    views: tuple[View, ...] = (weak,)
    batch_size: int | None = None  # None is the suite's


@dataclass(frozen=True)
class Batch:
    views: tuple[Tensor, ...]  # each (B, C, H, W) in [0, 1]
    y: Tensor  # the samples' targets
    unlabeled: "Batch | None" = None  # from a second draw, if there is one and it has any samples
    ids: Tensor | None = None  # the samples' ids

    @property
    def x(self) -> Tensor:
        return self.views[0]


def as_float(images: Tensor) -> Tensor:
    return images if images.is_floating_point() else images.to(torch.get_default_dtype()).div_(255)


def batch_indices(count: int, batch_size: int, steps: int, generator: torch.Generator) -> Tensor:
    """(steps, B) positions, reshuffled for each pass. A pass fills its last batch from its own start."""
    size = max(2, min(batch_size, count))  # BatchNorm needs two samples, so a lone one is drawn twice.
    steps_in_pass = math.ceil(count / size)
    wrapped = torch.arange(steps_in_pass * size) % count
    passes = [torch.randperm(count, generator=generator)[wrapped] for _ in range(math.ceil(steps / steps_in_pass))]
    return torch.cat(passes).view(-1, size)[:steps]


@dataclass
class Batcher:
    settings: Settings
    seed: int
    mirror: bool
    on_client_step: Callable[[], None] = lambda: None
    round_number: int = 0
    _draws: Counter[tuple[str, int]] = field(default_factory=Counter)  # in this round

    def begin(self, round_number: int) -> None:
        self.round_number = round_number
        self._draws.clear()

    def generator(self, purpose: str, owner: int) -> torch.Generator:
        """Each call starts a new stream, which depends on no call with another purpose or owner."""
        earlier = self._draws[purpose, owner]
        self._draws[purpose, owner] += 1
        purpose += f", draw {earlier + 1}" if earlier else ""
        return torch.Generator().manual_seed(torch_seed(self.seed, purpose, owner, self.round_number))

    def rng(self, purpose: str, owner: int) -> AugmentRng:
        return AugmentRng(self.generator(f"views of {purpose}", owner), self.settings.augment, self.mirror)

    def batches(self, draw: Draw, steps: int, owner: int, purpose: str) -> Iterator[Batch]:
        samples = draw.samples
        if not samples or not steps:
            return
        batch_size = draw.batch_size or self.settings.batch_size
        indices = batch_indices(len(samples), batch_size, steps, self.generator(f"order of {purpose}", owner))
        rng = self.rng(purpose, owner)
        size = indices.shape[1]
        steps_in_chunk = max(1, _CHUNK_VALUES // size // samples.images[0].numel())
        for chunk in indices.to(samples.images.device, non_blocking=True).split(steps_in_chunk):
            images = as_float(samples.images.index_select(0, chunk.flatten()))
            views = [view(images, rng).split(size) for view in draw.views]
            ids = [None] * len(chunk) if samples.ids is None else samples.ids[chunk]
            for targets, step_ids, *step_views in zip(samples.targets[chunk], ids, *views, strict=True):
                yield Batch(tuple(step_views), targets, ids=step_ids)


class ShardCache:
    """Hands out the clients' images. A GPU holds them all; a CPU gathers a client's from the one shared dataset."""

    def __init__(self, shards: Sequence[Rows], device: torch.device) -> None:
        def gather(index: int) -> Tensor:
            return torch.from_numpy(shards[index].gather()).to(device)

        self.images = lru_cache(maxsize=1 if device.type == "cpu" else None)(gather)
        for index in range(len(shards) * (device.type != "cpu")):
            self.images(index)


class Client:
    """All that a method may know of a client: its labeled pairs and its unlabeled images."""

    def __init__(self, index: int, ids: Tensor, labels: Tensor, cache: ShardCache, batcher: Batcher) -> None:
        self.index = index
        self._ids, self._labels, self._cache, self._batcher = ids, labels, cache, batcher

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def images(self) -> Tensor:
        """The labeled ones first."""
        return self._cache.images(self.index)

    @property
    def labeled(self) -> Samples:
        return Samples(self.images[: len(self._labels)], self._labels, self._ids[: len(self._labels)])

    @property
    def unlabeled(self) -> Samples:
        return self.without_labels[len(self._labels) :]

    @property
    def without_labels(self) -> Samples:
        """All its images, as if none had a label."""
        return replace(Samples.without_labels(self.images), ids=self._ids)

    @property
    def steps(self) -> int:
        """Steps in a round. They follow the whole shard, whichever part of it a method draws from."""
        settings = self._batcher.settings
        return settings.local_epochs * math.ceil(len(self) / settings.batch_size)

    def viewed(self, view: View) -> Tensor:
        """One draw of a view of every image, as bytes."""
        rng, chunks = self._batcher.rng("all images", self.index), self.images.split(1024)
        return torch.cat([(view(as_float(chunk), rng) * 255).round().byte() for chunk in chunks])

    def batches(self, draw: Draw, unlabeled: Draw | None = None, steps: int | None = None) -> Iterator[Batch]:
        """A round's worth of batches, cycling through each draw as needed. An empty first draw gives none."""
        steps = self.steps if steps is None else steps
        second = self._batcher.batches(unlabeled, steps, self.index, "unlabeled") if unlabeled else iter(())
        for batch in self._batcher.batches(draw, steps, self.index, "samples"):
            yield replace(batch, unlabeled=next(second, None))
            self._batcher.on_client_step()
