"""Digests of values and of Python source."""

import ast
import hashlib
import json
from functools import cache


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


@cache
def of_source(code: str) -> str:
    """A digest of Python source that ignores comments, docstrings, layout and the version of Python."""
    return digest(_plain(ast.parse(code)), 16)


def _plain(node: object) -> object:
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Some versions of Python leave empty pieces in an f-string.
        return ["f", *(_plain(part) for part in node.values if not (isinstance(part, ast.Constant) and not part.value))]
    if isinstance(node, ast.AST):  # Newer versions add fields, which are empty in code that older ones can read.
        return [type(node).__name__, {name: own for name, value in ast.iter_fields(node) if (own := _plain(value))}]
    return node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
