"""A cell, which is one federated run, and its identity."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fedbench import registry
from fedbench.data.source import Description
from fedbench.settings import Settings

# Raise this whenever a change in the harness alters results. tests/engine/test_pinned.py notices such a change.
ENGINE_VERSION = 1


def digest(value: object, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Cell:
    method: str
    settings: Settings
    options: dict[str, Any]
    seed: int
    data: Description
    public_data: Description | None = None

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """All that decides the result, except code. Data counts by content, and unused settings are left out."""
        settings = self.settings
        values = asdict(settings) | self.options | {"method": self.method, "seed": self.seed}
        values |= {"dataset": self.data.fingerprint, "mirror": self.data.mirror}
        if self.public_data:
            values["public"] = self.public_data.fingerprint
        if not registry.method(self.method).uses_public:
            del values["public_size"]
            if isinstance(settings.public, str):  # A held-out share stays: it shrinks every method's pool.
                values["public"] = None
        if settings.optimizer != "sgd":
            del values["momentum"]
        if settings.partition != "per_class":
            del values["min_client_size"]
        if settings.validation:
            del values["test_size"]
        as_stored: dict[str, Any] = json.loads(json.dumps(values))
        return as_stored

    @cached_property
    def key(self) -> str:
        """Names the experiment. Defaults are left out, so that a new setting does not orphan stored results."""
        defaults = json.loads(json.dumps(asdict(Settings()) | asdict(registry.method(self.method).Options())))
        changed = {name: value for name, value in self.inputs.items() if (name, value) not in defaults.items()}
        return digest(changed, 16)

    @cached_property
    def code(self) -> str:
        """Names the version of the code that runs the experiment."""
        return digest([ENGINE_VERSION, registry.source(registry.method(self.method))], 8)

    @property
    def id(self) -> str:
        return f"{self.key}-{self.code}"

    def value(self, key: str) -> Any:
        """A setting or an option."""
        return self.options[key] if key in self.options else getattr(self.settings, key)

    def with_values(self, values: dict[str, Any]) -> "Cell":
        """A copy with other options, or with other settings that do not concern the data."""
        options = {key: values.get(key, own) for key, own in self.options.items()}
        settings = replace(self.settings, **{key: value for key, value in values.items() if key not in options})
        return replace(self, settings=settings, options=options)

    def describe(self) -> dict[str, Any]:
        """What a record says of its cell. A user's file appears by name only: records get published."""
        names = {"dataset": Path(self.settings.dataset).name}
        if self.public_data:
            names["public"] = Path(str(self.settings.public)).name
        return {"id": self.id, "key": self.key, "code": self.code, "inputs": self.inputs, "names": names}
