"""The console that every command prints to."""

import sys

from rich.cells import cell_len
from rich.console import Console

from fedbench.reports.words import one_line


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


def print_columns(lines: list[list[str]], console: Console) -> None:
    """Prints aligned columns, and cuts nothing. Rich's own tables take seconds for thousands of lines."""
    texts = {text: one_line(text) for line in lines for text in line}
    lengths = {text: len(shown) if shown.isascii() else cell_len(shown) for text, shown in texts.items()}
    widths = [max(map(lengths.__getitem__, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(texts[text] + " " * (width - lengths[text]) for text, width in zip(line, widths, strict=True))
        for line in lines
    )
    if not console.quiet:
        print("\n".join(line.rstrip() for line in padded), file=console.file)
