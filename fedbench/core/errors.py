"""The errors that FedBench reports as a message instead of a traceback."""

import traceback
from bdb import BdbQuit
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The user's input is wrong. The command line prints the message and exits with status 2."""


class Impossible(InputError):
    """A setting that the data cannot satisfy. Whoever knows where `key` was written adds that place."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Diverged(Exception):
    """Training diverged. The cell is recorded as diverged and is not retried."""


def explained(error: BaseException) -> str:
    """A message for an error in a user's code, with a remedy if the cause lies in FedBench."""
    if isinstance(error, SystemExit):
        return f"the code called sys.exit({error.code!r})"
    if isinstance(error, BdbQuit):
        return "the code stopped at a breakpoint, which needs `run --debug`"
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    if "parameters_to_vector" in functions:
        return "parameters_to_vector cannot flatten the built-in models. Use fedbench.to_vector and from_vector."
    is_the_gpus = any(sign in str(error) for sign in ("CUDA error", "CUDA out of memory", "cuDNN error"))
    return f"{type(error).__name__}: {error}" + " To train without the GPU, give --device cpu." * is_the_gpus


def located(error: BaseException, file: object) -> str:
    """`explained`, after the last line of a user's file that the error passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    return f"{file}:{lines[-1] if lines else 1}: {explained(error)}"


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """A message that `name` is an unknown `kind`, which suggests the closest valid name."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"unknown {kind} {name!r}. Did you mean '{by_folded[close[0]]}'?"
    return f"unknown {kind} {name!r}. Valid: {', '.join(by_folded.values()) or 'none'}."
