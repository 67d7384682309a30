"""The `tune` key of a suite: which options to search, and over which ranges."""

from dataclasses import replace
from typing import get_args

from fedbench.config.document import Given
from fedbench.config.values import checked, keys_of
from fedbench.core.errors import InputError, unknown
from fedbench.core.options import Choice, Declaration, LogUniform, Search, Uniform, declarations
from fedbench.plugins import registry

Space = dict[str, Search]

# The other settings define the task or its cost, so a search over them would only find the easiest task.
TUNABLE_SETTINGS = ("optimizer", "lr", "momentum", "weight_decay", "batch_size", "augment", "server_lr", "view_dropout")

_FLAG = Declaration(bool, False, "", {}, None)


def parse(given: Given, methods: dict[str, str]) -> dict[str, Space]:
    """A search space for each row that can be tuned. `methods` gives each row's method."""
    named = given.mapping("tune", methods, "row")
    if named:
        return {row: _space(entry, row, methods[row]) for row, entry in named.items()}
    return {row: space for row, method in methods.items() if (space := declared(method))}


def declared(method: str) -> Space:
    """The search ranges that a method declares. On a float option, `Uniform(0, 1)` samples floats."""
    space: Space = {}
    for key, each in declarations(registry.method(method).Options).items():
        if isinstance(each.search, Uniform | LogUniform) and not _is_sound(each.search, each):
            raise InputError(f"{method} declares an impossible range for {key}: {each.search}")
        if isinstance(each.search, Uniform | LogUniform) and float in (each.type, *get_args(each.type)):
            space[key] = replace(each.search, low=float(each.search.low), high=float(each.search.high))
        elif each.search:
            space[key] = each.search
    return space


def _is_sound(search: Uniform | LogUniform, declaration: Declaration) -> bool:
    is_allowed = declaration.within_limits(search.low) and declaration.within_limits(search.high)
    return is_allowed and search.low < search.high and (isinstance(search, Uniform) or search.low > 0)


def _tunable(method: str) -> dict[str, Declaration]:
    options = declarations(registry.method(method).Options)
    return {key: each for key, each in keys_of(method).items() if key in options or key in TUNABLE_SETTINGS}


def _space(given: Given, row: str, method: str) -> Space:
    keys, space = _tunable(method), {}
    for key, entry in given.mapping(f"what is tuned for '{row}'").items():
        if key in keys_of(method) and key not in keys:
            raise entry.error(f"{key} defines the task, so it cannot be tuned. Tunable: {', '.join(keys)}.")
        if key not in keys:
            raise entry.error(f"the row '{row}' runs {method}: {unknown('option', key, keys)}")
        space[key] = _search(key, entry, keys[key])
    if not (space or declared(method)):
        raise given.error(f"{method} declares no range, so give one, such as `lr: {{low: 1e-4, high: 0.1, log: true}}`")
    return space or declared(method)


def _search(key: str, given: Given, declaration: Declaration) -> Search:
    if isinstance(given.value, list):
        values = tuple(dict.fromkeys(checked(key, item, declaration) for item in given.value))
        if len(values) < 2 or any(isinstance(value, tuple) for value in values):
            raise given.error(f"the choices of {key} must be at least two single values, not {given.shown()}")
        return Choice(values)

    bounds = given.mapping(key, ("low", "high", "log")) if isinstance(given.value, dict) else {}
    if not {"low", "high"} <= bounds.keys():
        raise given.error(f"the range of {key} must be `{{low: A, high: B}}` or a list of choices")
    low, high = (checked(key, bounds[end], declaration) for end in ("low", "high"))
    if {type(low), type(high)} not in ({int}, {float}):
        raise given.error(f"{key} has no order, so give a list of choices")
    if low >= high:
        raise given.error(f"the range of {key} is {'empty' if low == high else 'reversed'}: {low:g} to {high:g}")
    if "log" not in bounds or not checked("log", bounds["log"], _FLAG):
        return Uniform(low, high)
    if low <= 0:
        raise given.error(f"a log range of {key} must start above 0")
    return LogUniform(low, high)
