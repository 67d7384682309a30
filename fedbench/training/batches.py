"""What a client holds, and the one batcher that every method shares."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import repeat

import torch
from torch import Tensor

from fedbench.core.seeding import torch_seed
from fedbench.core.settings import Settings
from fedbench.data.arrays import UNLABELED, Rows
from fedbench.data.augment import AugmentRng, View, weak

# Views are computed for many steps at once, on about this many pixel values. That needs few calls and fits the cache.
_CHUNK_VALUES = 2**20


@dataclass(frozen=True)
class Samples:
    """Images with a target for each. `len`, indexing and `+` apply to images and targets together."""

    images: Tensor  # (N, C, H, W) bytes, or floats of any shape, which batches hold as they are
    targets: Tensor  # (N, ...): labels, UNLABELED, or whatever else a loss needs for each image
    ids: Tensor | None = None  # (N,): which of the clients' images they are, so that pseudo-labels can be scored

    def __post_init__(self) -> None:
        if self.ids is not None and len(self.ids) != len(self.images):  # `replace` has given it other images.
            object.__setattr__(self, "ids", None)

    @classmethod
    def without_labels(cls, images: Tensor) -> "Samples":
        """These images, each with the target UNLABELED."""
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
    """What batches are drawn from, and which views of each image they hold."""

    samples: Samples  # such as `client.labeled`
    views: tuple[View, ...] = (weak,)  # the augmentations
    batch_size: int | None = None  # None is the suite's
    may_be_empty: bool = False  # If true, a draw with no samples gives empty batches, so its client still trains.


@dataclass(frozen=True)
class Batch:
    """What a loss gets for one step."""

    views: tuple[Tensor, ...]  # one for each view of its draw; images are (B, C, H, W) in [0, 1]
    y: Tensor  # the samples' targets
    unlabeled: "Batch | None" = None  # from a second draw, if there is one and it has any samples
    ids: Tensor | None = None  # the samples' ids, if they have any
    client: "Client | None" = None  # whose batch it is, or None on the server

    @property
    def x(self) -> Tensor:
        """The first view of the images."""
        return self.views[0]


def as_float(images: Tensor) -> Tensor:
    return images if images.is_floating_point() else images.to(torch.get_default_dtype()).div_(255)


def batch_indices(count: int, batch_size: int, steps: int, generator: torch.Generator) -> Tensor:
    """Sample indices (steps, B), reshuffled for each epoch. An epoch fills its last batch with its first samples."""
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
        """A new seeded generator. It is independent of calls with another purpose or owner."""
        earlier = self._draws[purpose, owner]
        self._draws[purpose, owner] += 1
        purpose += f", draw {earlier + 1}" if earlier else ""
        return torch.Generator().manual_seed(torch_seed(self.seed, purpose, owner, self.round_number))

    def rng(self, purpose: str, owner: int) -> AugmentRng:
        generator = self.generator(f"views of {purpose}", owner)
        return AugmentRng(generator, self.settings.augment, self.mirror, self.settings.view_dropout)

    def batches(self, draw: Draw, steps: int, owner: int, purpose: str) -> Iterator[Batch]:
        samples = draw.samples
        if not samples and draw.may_be_empty:
            blank = as_float(samples.images.new_zeros((2, *samples.images.shape[1:])))
            views_of_none = tuple(view(blank, self.rng(purpose, owner))[:0] for view in draw.views)
            yield from repeat(Batch(views_of_none, samples.targets, ids=samples.ids), steps)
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
    """A cache of the clients' images. A GPU holds all of them, and a CPU only those of the last client used."""

    def __init__(self, shards: Sequence[Rows], device: torch.device) -> None:
        def gather(index: int) -> Tensor:
            return torch.from_numpy(shards[index].gather()).to(device)

        self.images = lru_cache(maxsize=1 if device.type == "cpu" else None)(gather)
        for index in range(len(shards) * (device.type != "cpu")):
            self.images(index)


class Client:
    """A client, as a method sees it. `len(client)` counts its images, and `client.index` numbers it from 0."""

    def __init__(self, index: int, ids: Tensor, labels: Tensor, cache: ShardCache, batcher: Batcher) -> None:
        self.index = index
        self.ids = ids  # a number for each of its images, counted from 0 over all the clients
        self.label_count = len(labels)  # the number of its labeled images
        self._labels, self._cache, self._batcher = labels, cache, batcher

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def images(self) -> Tensor:
        """All the client's images as bytes (N, C, H, W), or its vectors (N, D), the labeled ones first."""
        return self._cache.images(self.index)

    @property
    def labeled(self) -> Samples:
        """The client's labeled images with their labels. `if client.labeled` tests whether there are any."""
        return Samples(self.images[: len(self._labels)], self._labels, self.ids[: len(self._labels)])

    @property
    def unlabeled(self) -> Samples:
        """The client's unlabeled images, with the target UNLABELED."""
        return self.without_labels[len(self._labels) :]

    @property
    def without_labels(self) -> Samples:
        """All the client's images, as if none had a label."""
        return replace(Samples.without_labels(self.images), ids=self.ids)

    @property
    def steps(self) -> int:
        """Local steps per round: `local_epochs` × ceil(`len(client)` / `batch_size`), whatever a method draws."""
        settings = self._batcher.settings
        return settings.local_epochs * math.ceil(len(self) / settings.batch_size)

    def viewed(self, view: View) -> Tensor:
        """All the client's images after one random draw of an augmentation, as bytes, or as floats for vectors."""
        rng, chunks = self._batcher.rng("all images", self.index), self.images.split(1024)
        if self.images.is_floating_point():
            return view(self.images, rng)
        return torch.cat([(view(as_float(chunk), rng) * 255).round().byte() for chunk in chunks])

    def batches(self, draw: Draw, unlabeled: Draw | None = None, steps: int | None = None) -> Iterator[Batch]:
        """Batches for a round, or for `steps` steps. Samples repeat as needed, and an empty `draw` gives no batch."""
        steps = self.steps if steps is None else steps
        second = self._batcher.batches(unlabeled, steps, self.index, "unlabeled") if unlabeled else iter(())
        for batch in self._batcher.batches(draw, steps, self.index, "samples"):
            other = next(second, None)
            yield replace(batch, unlabeled=other and replace(other, client=self), client=self)
            self._batcher.on_client_step()
