"""The console that every command prints to."""

import sys

from rich.console import Console


def console(quiet: bool = False) -> Console:
    """It reads no markup, so a user's names print as they are. Piped tables are not squeezed into 80 columns."""
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, highlight=False, emoji=False, width=width, quiet=quiet, force_jupyter=False)
