"""A cell, which is one federated run, and its identity."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fedbench import registry
from fedbench.data.source import Description
from fedbench.engine.probe import PIXELS
from fedbench.settings import TRAINING_KEYS, Settings

# Raise this whenever a change in the harness alters results. tests/engine/test_pinned.py notices such a change.
ENGINE_VERSION = 2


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
    probe_options: dict[str, Any] = field(default_factory=dict)  # if the method is unsupervised
    encoder_file: str | None = None  # the fingerprint of the saved encoder in a probe's own row

    @property
    def is_probe_row(self) -> bool:
        return self.method in registry.probes()

    @property
    def probe(self) -> str | None:
        """The probe that scores this cell, unless its method makes classifiers."""
        if self.is_probe_row:
            return self.method
        return None if registry.method(self.method).uses_labels else self.settings.probe

    @property
    def options_of_probe(self) -> dict[str, Any]:
        return self.options if self.is_probe_row else self.probe_options

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """All that decides the result, except code. Data counts by content, and unused settings are left out."""
        settings = self.settings
        values = asdict(settings) | self.probe_options | self.options | {"method": self.method, "seed": self.seed}
        values |= {"dataset": self.data.fingerprint, "mirror": self.data.mirror}
        if self.public_data:
            values["public"] = self.public_data.fingerprint
        if not registry.method(self.method).uses_public:
            del values["public_size"]
            if isinstance(settings.public, str):  # A held-out share stays: it shrinks every method's pool.
                values["public"] = None
        if settings.optimizer != "sgd":
            del values["momentum"], values["nesterov"]
        if settings.partition != "per_class":
            del values["min_client_size"]
        if settings.validation:
            del values["test_size"]
        if self.probe is None or self.is_probe_row:
            del values["probe"]
        if self.is_probe_row:
            unused = (*TRAINING_KEYS, "mirror", *["model"] * (values["encoder"] == PIXELS))
            values = {name: value for name, value in values.items() if name not in unused}
            values["encoder"] = self.encoder_file or values["encoder"]
        as_stored: dict[str, Any] = json.loads(json.dumps(values))
        return as_stored

    @cached_property
    def key(self) -> str:
        """Names the experiment. Defaults are left out, so that a new setting does not orphan stored results."""
        defaults = asdict(Settings())
        for name in reversed(self._methods):
            defaults |= asdict(registry.method(name).Options())
        defaults = json.loads(json.dumps(defaults))
        changed = {name: value for name, value in self.inputs.items() if (name, value) not in defaults.items()}
        return digest(changed, 16)

    @cached_property
    def code(self) -> str:
        """Names the version of the code that runs the experiment."""
        sources = [text for name in self._methods for text in registry.source(registry.method(name))]
        return digest([ENGINE_VERSION, sources], 8)

    @property
    def _methods(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.method, self.probe))))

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
        if self.encoder_file:
            names["encoder"] = Path(self.options["encoder"]).name
        return {"id": self.id, "key": self.key, "code": self.code, "inputs": self.inputs, "names": names}
