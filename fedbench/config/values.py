"""Checks one given value against its declaration."""

import inspect
import json
import re
from dataclasses import MISSING
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from fedbench.config.document import Given
from fedbench.core.errors import InputError
from fedbench.core.options import Declaration, declarations
from fedbench.core.settings import Settings
from fedbench.plugins import loader, registry

MAX_WHOLE_NUMBER = 10**9

# No option may have these names. The list never grows: if a setting added later has the name of a method's option, the
# option takes precedence.
RESERVED = frozenset(
    """
    method role seed seeds rows mirror dataset image_size train_size test_size validation public public_size clients
    partition alpha min_client_size classes_per_client labeled labels_at participation model init rounds local_epochs
    batch_size server_epochs server_batch_size optimizer lr momentum nesterov schedule clip_norm weight_decay augment
    probe eval_every precision threads
    """.split()  # noqa: SIM905
)

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", NoneType: "null"}


def keys_of(method: str) -> dict[str, Declaration]:
    """Every key that a method accepts: the shared settings, its options, and the probes' if it is unsupervised."""
    keys = dict(declarations(Settings))
    if not registry.method(method).uses_labels:
        for probe in registry.probes():
            keys |= probe_keys(probe)
    return keys | declarations(registry.method(method).Options)


def check_options(method: str) -> None:
    """Raises InputError for mistakes in a method's `Options`, which could cause a suite's values to be ignored."""
    options, name = registry.method(method).Options, loader.public_name(method)
    if "__dataclass_fields__" not in vars(options):
        raise InputError(f"{name}: its class Options needs the decorator `@dataclass(frozen=True)`")
    for key, declaration in declarations(options).items():
        if key in RESERVED:
            raise InputError(f"{name}: its option `{key}` has the name of a suite's own key, so rename it")
        if declaration.default is MISSING:
            raise InputError(f'{name}: its option `{key}` needs a default, as in `option(0.1, "What it means.")`')
        if any(key in vars(each) and key not in inspect.get_annotations(each) for each in options.__mro__):
            raise InputError(f"{name}: the new default of its option `{key}` needs a type, as in `{key}: float = 0.1`")
        try:
            json.dumps(declaration.default)
        except TypeError:
            raise InputError(f"{name}: its option `{key}` must be a number, text, a flag or a tuple of them") from None


def probe_keys(probe: str) -> dict[str, Declaration]:
    """A probe's options when it scores another method's features, which are all but `encoder`."""
    return {key: each for key, each in declarations(registry.method(probe).Options).items() if key != "encoder"}


def checked(key: str, given: Given, declaration: Declaration) -> Any:
    """The value in its declared type, so that `1`, `1.0` and `1e0` name the same cell."""
    value = given.plain()
    if isinstance(value, list):
        value = tuple(value)
    elif isinstance(value, str) and value.lower() in get_args(declaration.type):
        value = value.lower()  # `Adam` is `adam`.
    elif isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)  # `2e4` is a whole number. Validation converts it back if a float is declared.
    try:
        value = _adapter(declaration.type).validate_python(value)
    except ValidationError:
        pass
    else:
        items = value if isinstance(value, tuple) else (value,)
        if any(isinstance(item, int) and abs(item) > MAX_WHOLE_NUMBER for item in items):
            raise given.error(f"{key} is past the limit of {MAX_WHOLE_NUMBER:,}")
        if all(declaration.within_limits(item) for item in items if isinstance(item, int | float)):
            return value
    raise given.error(f"{key} must be {expectation(declaration)}, not {given.shown()}{_hint(given, declaration)}")


def _hint(given: Given, declaration: Declaration) -> str:
    is_share = 1 in (declaration.limits.get("at most"), declaration.limits.get("below"))
    if re.fullmatch(r"-?\d+(,\d+)+", given.text):
        return ". Write a number with a decimal point and no commas."
    if is_share and (percent := re.fullmatch(r"(\d\d?(?:\.\d+)?|100) ?%?", given.text)) and float(percent[1]) > 1:
        return f". It is a share, so {percent[1]}% is {float(percent[1]) / 100:g}."
    return ""


def expectation(declaration: Declaration) -> str:
    """What a declaration accepts, in words."""
    limits = " and ".join(f"{relation} {limit:g}" for relation, limit in declaration.limits.items())
    return _in_words(declaration.type, limits.replace("at least", "of at least", 1) if limits[:2] == "at" else limits)


def _in_words(kind: Any, limits: str) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return ", or ".join(_in_words(argument, limits) for argument in arguments)
    if origin is Literal:
        return " or ".join(str(argument) for argument in arguments)
    if origin is tuple:
        count = "" if ... in arguments else f" of {len(arguments)}"
        return f"a list{count}, each {_in_words(arguments[0], limits)}"
    words = _WORDS.get(kind, str(kind))
    return f"{words} {limits}" if limits and kind in (int, float) else words


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(strict=True, allow_inf_nan=False))
