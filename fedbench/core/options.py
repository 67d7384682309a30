"""Declares a setting or a method's option: its default, meaning, limits and search range."""

import operator
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, TypeVar, get_type_hints

T = TypeVar("T")

_COMPARISONS = {"above": operator.gt, "at least": operator.ge, "below": operator.lt, "at most": operator.le}


@dataclass(frozen=True)
class Uniform:
    """A search range that is sampled uniformly."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class LogUniform:
    """A search range that is sampled uniformly on a log scale."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}, log"


@dataclass(frozen=True)
class Choice:
    """A search among these values."""

    values: tuple[Any, ...]

    def __str__(self) -> str:
        return ", ".join(str(value) for value in self.values)


Search = Uniform | LogUniform | Choice


@dataclass(frozen=True)
class Declaration:
    """One field of an options dataclass."""

    type: Any
    default: Any
    meaning: str
    limits: dict[str, float]
    search: Search | None

    def within_limits(self, number: float) -> bool:
        return all(_COMPARISONS[relation](number, limit) for relation, limit in self.limits.items())


def option(
    default: T,
    meaning: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    search: Search | None = None,
) -> T:
    """Declares a field of a method's `Options`. A value outside the limits is refused, and `tune` tries `search`."""
    bounds = zip(_COMPARISONS, (above, at_least, below, at_most), strict=True)
    limits = {relation: limit for relation, limit in bounds if limit is not None}
    return field(default=default, metadata={"meaning": meaning, "limits": limits, "search": search})


@cache
def declarations(options: type) -> dict[str, Declaration]:
    types = get_type_hints(options)
    return {
        item.name: Declaration(
            types[item.name],
            item.default,
            item.metadata.get("meaning", ""),
            item.metadata.get("limits", {}),
            item.metadata.get("search"),
        )
        for item in fields(options)
    }
