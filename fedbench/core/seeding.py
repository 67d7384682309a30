"""Random streams. Each derives from (seed, purpose, client, round), so none depends on what ran before it."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

SERVER = -1


def stream(seed: int, purpose: str, client: int = SERVER, round_number: int = 0) -> np.random.Generator:
    # Entropy must not be negative, and the stages before round 1 are numbered below zero.
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), client + 1, round_number % 2**32])


def torch_seed(seed: int, purpose: str, client: int = SERVER, round_number: int = 0) -> int:
    return int(stream(seed, purpose, client, round_number).integers(2**63))


def seed_globals(seed: int) -> None:
    """Seeds the global generators of torch, NumPy and Python, which a user's code draws from by default."""
    torch.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seeds the global CPU generators within the block, and restores their state afterwards."""
    of_numpy, of_python = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed % 2**32)
            random.seed(seed)
            yield
    finally:
        np.random.set_state(of_numpy)
        random.setstate(of_python)
