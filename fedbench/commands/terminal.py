"""The console that every command prints to."""

import sys

from rich.console import Console


def console(quiet: bool = False) -> Console:
    """A console that ignores markup, so a user's names print as they are.

    Piped tables are not squeezed into 80 columns.
    """
    is_terminal = sys.stdout.isatty()  # A notebook asks for colour, but would print each redrawn bar anew.
    return Console(
        markup=False,
        highlight=False,
        emoji=False,
        width=None if is_terminal else 200,
        quiet=quiet,
        force_jupyter=False,
        force_terminal=is_terminal,
    )
