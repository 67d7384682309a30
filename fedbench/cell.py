"""A cell, which is one federated run, and its identity."""

import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fedbench.core.digests import digest
from fedbench.core.settings import TRAINING_KEYS, Settings
from fedbench.data.sizes import shares_are_whole
from fedbench.data.source import Description
from fedbench.method.probe import PIXELS, Probe
from fedbench.models import pretrained
from fedbench.plugins import loader, registry, versions


@dataclass(frozen=True)
class Start:
    """The row whose backbone a cell starts from."""

    row: str
    cell: "Cell | None"  # with any seed; None once the weights have been found, as a worker needs only those
    key: str = ""
    code: str = ""


@dataclass(frozen=True)
class Cell:
    method: str  # a reference, as are the settings `model` and `probe`
    settings: Settings
    options: dict[str, Any]
    seed: int
    data: Description
    public_data: Description | None = None
    probe_options: dict[str, Any] = field(default_factory=dict)  # if the method is unsupervised
    # For `encoder` and `init`, where they give saved weights: the file's fingerprint, or the name on Hugging Face.
    weights: dict[str, str] = field(default_factory=dict)
    start: Start | None = None
    origins: dict[str, str] = field(default_factory=dict, compare=False)  # where each key was written

    @cached_property
    def source(self) -> "Cell | None":
        """The cell that must finish first, since this one starts from its backbone."""
        return replace(self.start.cell, seed=self.seed) if self.start and self.start.cell else None

    def starting_from(self, weights: Path) -> "Cell":
        """The same cell, with the file in which its source has left its weights."""
        assert self.start and self.source
        found = Start(self.start.row, None, self.source.key, self.source.code)
        return replace(self.with_values({"init": str(weights)}), start=found)

    @property
    def is_pretrained(self) -> bool:
        """Whether it starts from weights that were trained elsewhere."""
        is_own = self.settings.features or pretrained.is_timm(self.settings.model) or "init" in self.weights
        return bool(is_own or (self.source and self.source.is_pretrained))

    @property
    def splits_features(self) -> bool:
        """Whether a user's own partition gets features, so that the scenario is unknown until they are extracted."""
        return bool(self.settings.features and registry.partition(self.settings.partition))

    @property
    def is_probe_row(self) -> bool:
        return issubclass(registry.method(self.method), Probe)

    @property
    def probe(self) -> str | None:
        """The probe that scores this cell, unless its method makes classifiers."""
        if self.is_probe_row:
            return self.method
        return None if registry.method(self.method).uses_labels else self.settings.probe

    @property
    def options_of_probe(self) -> dict[str, Any]:
        return self.options if self.is_probe_row else self.probe_options

    @property
    def datasets(self) -> dict[str, Description]:
        """The descriptions of the cell's datasets, keyed by name or path."""
        public = {str(self.settings.public): self.public_data} if self.public_data else {}
        return {self.settings.dataset: self.data} | public

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """Everything that decides the result, except code.

        Files are identified by content, and unused settings are left out.
        """
        settings = self.settings
        values = asdict(settings) | self.probe_options | self.options | self.weights | {"seed": self.seed}
        values |= {key: loader.public_name(reference) for key, reference in self.references.items()}
        if own := registry.partition(settings.partition):
            values["partition_code"] = digest([loader.source_digest(file) for file in loader.files(own)], 16)
        if self.start:
            values["init"] = f"cell {(self.source or self.start).key}"
        elif pretrained.is_timm(settings.model) and "init" not in self.weights:
            values["init"] = None  # The model's name covers the file that holds its weights.
        values |= {"dataset": self.data.fingerprint, "mirror": self.data.mirror}
        if self.public_data:
            values["public"] = self.public_data.fingerprint
        elif isinstance(settings.public, str):  # A held-out share stays: it shrinks every method's pool.
            values["public"] = None
        unused = {
            ("image_size",): True,  # The fingerprint covers it.
            ("public_size",): not registry.method(self.method).uses_public,
            ("momentum", "nesterov"): settings.optimizer != "sgd",
            ("min_client_size",): settings.partition != "per_class",
            ("alpha",): settings.partition not in ("balanced", "per_class"),
            ("view_dropout",): not self.data.has_vectors,
            ("server_lr",): settings.server_optimizer == "average",
            ("classes_per_client",): settings.partition != "classes",
            ("server_epochs", "server_batch_size"): settings.labels_at != "server",
            ("test_size",): settings.validation > 0,
            ("probe",): self.probe is None or self.is_probe_row,
            (*TRAINING_KEYS, "mirror"): self.is_probe_row,
            ("model", "norm"): self.is_probe_row and values["encoder"] == PIXELS,
        }
        dropped = {key for keys, is_unused in unused.items() if is_unused for key in keys} - self.options.keys()
        as_stored: dict[str, Any] = json.loads(json.dumps({key: values[key] for key in values if key not in dropped}))
        return as_stored

    @cached_property
    def key(self) -> str:
        """A digest of the cell's inputs.

        Defaults are left out, so that a new setting does not orphan stored results.
        """
        return self.key_of(self.inputs)

    def key_of(self, inputs: dict[str, Any]) -> str:
        """The key that this cell would have with those inputs."""
        defaults = _defaults(self._methods).items()
        return digest({name: value for name, value in inputs.items() if (name, value) not in defaults}, 16)

    @cached_property
    def code(self) -> str:
        """Names the version of the code that runs the experiment, and then of that which trained its start."""
        own = versions.code(self._methods, self.settings.model, shares_are_whole(self.settings, self.data))
        return own + digest((self.source or self.start).code, 4) if self.start else own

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

    def relocated(self, folder: Path) -> "tuple[Cell, dict[Path, Path]]":
        """The same cell with its code and weights under `folder`, and the file that each new path must hold."""
        values, files = dict[str, str](), dict[Path, Path]()
        for key, reference in self.references.items():
            if parts := loader.split(reference):
                path, home = parts[0], folder / digest(str(parts[0].parent), 8)
                files |= {home / each.relative_to(path.parent): each for each in (path, *loader.neighbours(path))}
                values[key] = f"{home / path.name}:{parts[1]}"
        for key in {*self.weights, *["init"] * bool(self.settings.init)}:
            path = Path(self.value(key))
            values[key] = str(folder / digest(str(path), 8) / path.name)
            files[Path(values[key])] = path
        moved = replace(self, method=values.pop("method", self.method)).with_values(values)
        return moved.known_as(self), files

    def known_as(self, planned: "Cell") -> "Cell":
        """Gives this copy the id that its cell had when it was planned, which a worker checks against its own code."""
        vars(self).update(inputs=planned.inputs, key=planned.key, code=planned.code)
        return self

    def describe(self) -> dict[str, Any]:
        """The description of the cell that its record stores.

        A user's file appears by name only, because records get published.
        """
        names = {"dataset": Path(self.settings.dataset).name}
        if self.public_data:
            names["public"] = Path(str(self.settings.public)).name
        names |= {key: own if "/" in own else Path(self.value(key)).name for key, own in self.weights.items()}
        names |= {"init": self.start.row} if self.start else {}
        data = {"shape": self.data.shape, "classes": self.data.classes, "class_names": self.data.class_names}
        data |= {"image_shape": self.data.image_shape} if self.data.image_shape else {}
        return {"id": self.id, "key": self.key, "code": self.code, "inputs": self.inputs, "names": names, "data": data}

    @property
    def _methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.method, self.probe))))

    @property
    def references(self) -> dict[str, str]:
        return {"method": self.method} | {key: getattr(self.settings, key) for key in ("model", "probe", "partition")}


@loader.cached_until_unload
def _defaults(methods: tuple[str, ...]) -> dict[str, Any]:
    defaults = asdict(Settings())
    for reference in reversed(methods):
        defaults |= asdict(registry.method(reference).Options())
    as_stored: dict[str, Any] = json.loads(json.dumps(defaults))
    return as_stored
