"""Chooses the images whose labels a method sees, and makes some of those labels wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedbench.core.errors import Impossible
from fedbench.core.seeding import stream
from fedbench.core.settings import Settings
from fedbench.data.arrays import Dataset, Indices
from fedbench.data.partition import rank_in_class, sainte_lague


@dataclass(frozen=True)
class Labeling:
    """Each choice is a prefix of one order that the seed fixes, so a smaller budget lies within a larger one.

    Images are given and returned as positions among the dataset's training images.
    """

    settings: Settings
    seed: int
    dataset: Dataset

    def budget(self, images: int) -> int:
        """The number of labels among so many images."""
        if not (count := round(self.settings.labeled * images)):
            cause = f"a labeled share of {self.settings.labeled:g} leaves {images:,} images with no label"
            raise Impossible("labeled", cause)
        return count

    def clients(self, candidates: Sequence[int]) -> list[int]:
        """Which of the candidates have labels."""
        wanted = self.settings.labeled_clients or len(candidates)
        if wanted > len(candidates):
            cause = f"labeled_clients is {wanted:,}, but only {len(candidates):,} clients hold images that have a label"
            raise Impossible("labeled_clients", cause)
        order = stream(self.seed, "labeled clients").permutation(self.settings.clients)
        return sorted(order[np.isin(order, candidates)][:wanted].tolist())

    def within(self, shards: Sequence[Indices]) -> Indices:
        """The labeled images, once the clients hold these shuffled images."""
        chosen = [shards[client] for client in self.clients([k for k, shard in enumerate(shards) if len(shard)])]
        if self.settings.labels_per_class:
            return self.by_class(np.concatenate(chosen))
        sizes = [len(shard) for shard in chosen]
        counts = sainte_lague(sizes, self.budget(sum(sizes)))
        return np.concatenate([shard[:count] for shard, count in zip(chosen, counts, strict=True)])

    def by_class(self, pool: Indices) -> Indices:
        """`labels_per_class` images of each class, or else the share `labeled` of each."""
        shuffled = self._shuffled(pool, "labels by class")
        labels = self.dataset.train.labels[shuffled]
        sizes = np.bincount(labels, minlength=self.dataset.classes)
        if (each := self.settings.labels_per_class) is None:
            return shuffled[rank_in_class(labels) < sainte_lague(sizes.tolist(), self.budget(len(pool)))[labels]]
        if each > sizes.min():
            name = (self.dataset.class_names or range(len(sizes)))[sizes.argmin()]
            place = "on the labeled clients" if self.settings.labeled_clients else "in the pool"
            found = f"the class {name} has {sizes.min():,} images {place} with seed {self.seed}"
            raise Impossible("labels_per_class", f"labels_per_class is {each:,}, but {found}")
        return shuffled[rank_in_class(labels) < each]

    def given(self, labeled: Indices) -> Indices:
        """All the dataset's labels, after the share `label_noise` of these has been changed to another class."""
        labels, classes = self.dataset.train.labels.copy(), self.dataset.classes
        if count := round(self.settings.label_noise * len(labeled)):
            wrong = self._shuffled(labeled, "wrong labels")[:count]
            shifts = stream(self.seed, "wrong classes").integers(1, classes, len(labels))
            labels[wrong] = (labels[wrong] + shifts[wrong]) % classes
        return labels

    def _shuffled(self, images: Indices, purpose: str) -> Indices:
        """Two images always come in the same order, whichever others are among them."""
        turns = stream(self.seed, purpose).permutation(len(self.dataset.train))
        return images[np.argsort(turns[images])]
