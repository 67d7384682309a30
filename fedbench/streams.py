"""Random streams. Each derives from (seed, purpose, client, round), so none depends on what ran before it."""

import zlib

import numpy as np

SERVER = -1


def stream(seed: int, purpose: str, client: int = SERVER, round_number: int = 0) -> np.random.Generator:
    # Entropy must not be negative, and the stages before round 1 are numbered below zero.
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), client + 1, round_number % 2**32])


def torch_seed(seed: int, purpose: str, client: int = SERVER, round_number: int = 0) -> int:
    return int(stream(seed, purpose, client, round_number).integers(2**63))
