"""Reads YAML into values that remember where they were written."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from fedbench.core.errors import InputError, unknown

MAX_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded

_TYPED_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_TEXT_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("str", "timestamp", "value"))
_MERGE_TAG = "tag:yaml.org,2002:merge"


@dataclass(frozen=True)
class Given:
    value: Any  # a scalar, list[Given] or dict[str, Given]
    origin: str  # "file:line", or a command-line option
    text: str = ""  # a scalar as it was written

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.origin}: {cause}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Prefixes any InputError raised in the block with this value's file and line."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from error

    def folder(self, of_suite: Path) -> Path:
        """The folder that this value's path is relative to: the suite's, or the working folder for `--set`."""
        return Path() if self.origin.startswith("--") else of_suite

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def mapping(self, what: str, keys: Iterable[str] | None = None, kind: str = "key") -> dict[str, "Given"]:
        """The entries of a mapping. With `keys`, no other key is allowed."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"{what} must be a mapping of `key: value`, not {self.shown()}")
        for key, item in self.value.items():
            if keys is not None and key not in keys:
                raise item.error(unknown(kind, key, keys))
        return dict(self.value)

    def sequence(self, what: str) -> list["Given"]:
        if not isinstance(self.value, list) or not self.value:
            raise self.error(f"{what} must be a list with at least one entry, not {self.shown()}")
        return self.value

    def string(self, what: str) -> str:
        if isinstance(self.value, dict | list):
            raise self.error(f"{what} must be text, not {self.shown()}")
        return self.text

    def shown(self) -> str:
        if isinstance(self.value, dict):
            return "a mapping"
        if isinstance(self.value, list):
            return f"[{', '.join(item.shown() for item in self.value)}]"
        return repr(self.value) if isinstance(self.value, str) else self.text or "nothing"


def read(path: Path) -> Given:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_BYTES // 1024} KiB")
    return parse(content, lambda line: f"{path}:{line}")


def parse(content: bytes | str, origin: Callable[[int], str]) -> Given:
    """Parses YAML. `origin` turns a line number, counted from 1, into the location that errors show."""
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(content)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        text = content if isinstance(content, str) else content.decode(errors="replace")
        if "\N{NO-BREAK SPACE}" in text:  # Text that is copied from a web page often has them.
            number = text.partition("\N{NO-BREAK SPACE}")[0].count("\n") + 1
            context += f". Line {number} has a non-breaking space, which YAML does not read as a space"
        raise InputError(f"{origin(mark.line + 1)}: invalid YAML: {error.problem}{context}") from error
    except ReaderError as error:
        line = content[: error.position].splitlines()
        cause = "a control character" if error.encoding == "unicode" else "text that is not UTF-8"
        raise InputError(f"{origin(max(1, len(line)))}: the file holds {cause}") from error
    except (AssertionError, OverflowError, ValueError) as error:
        raise InputError(f"{origin(1)}: invalid YAML in a directive or a \\U escape: {error}") from error
    except RecursionError as error:
        raise InputError(f"{origin(1)}: values are nested more than {MAX_DEPTH} deep") from error
    return _Converter(yaml, origin).convert(root, 0, root) if root else Given(None, origin(1))


class _Converter:
    def __init__(self, yaml: YAML, origin: Callable[[int], str]) -> None:
        self._yaml, self._origin = yaml, origin
        self._count = 0

    def convert(self, node: Node, depth: int, placed_at: Node) -> Given:
        """Converts a YAML node. Its origin is the line of `placed_at`, which for a mapping's value is the key."""
        origin = self._origin(placed_at.start_mark.line + 1)
        self._count += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{origin}: values are nested more than {MAX_DEPTH} deep")
        if self._count > MAX_VALUES:
            raise InputError(f"{origin}: the file expands to more than {MAX_VALUES:,} values")
        if isinstance(node, MappingNode):
            return Given(self._entries(node, depth + 1), origin)
        if isinstance(node, SequenceNode):
            return Given([self.convert(item, depth + 1, item) for item in node.value], origin)
        if node.tag in _TEXT_TAGS:
            return Given(node.value, origin, node.value)
        if node.tag not in _TYPED_TAGS:
            raise InputError(f"{origin}: the tag {node.tag} is not supported")
        try:
            return Given(self._yaml.constructor.construct_object(node), origin, node.value)
        except (ValueError, LookupError) as error:
            raise InputError(f"{origin}: {node.value[:40]!r} is not a valid value") from error

    def _entries(self, node: MappingNode, depth: int) -> dict[str, Given]:
        merged: dict[str, Given] = {}
        own: dict[str, Given] = {}
        for key, value in node.value:
            item = self.convert(value, depth, key)
            if not isinstance(key, ScalarNode):
                raise item.error("a key must be text")
            if key.tag == _MERGE_TAG:
                for source in item.value if isinstance(item.value, list) else [item]:
                    merged = source.mapping("what `<<` merges") | merged
            elif own.setdefault(key.value, item) is not item:
                raise item.error(f"'{key.value}' is given twice; the first is at {own[key.value].origin}")
        return merged | own
