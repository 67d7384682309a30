"""The errors that FedBench reports as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """The user's input is wrong. The command line prints the message and exits with status 2."""


class Diverged(Exception):
    """Training blew up. The cell is recorded as diverged and is not retried."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    """Says that `name` is no `kind`, and names the nearest valid one."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    close = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)
    if close:
        return f"unknown {kind} {name!r}. Did you mean '{by_folded[close[0]]}'?"
    return f"unknown {kind} {name!r}. Valid: {', '.join(by_folded.values()) or 'none'}."
