"""Reads a backbone's weights from a file, and runs none of the file's code."""

import hashlib
import pickle
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from fedbench.core.errors import InputError
from fedbench.models import hub
from fedbench.models.base import Backbone

State = dict[str, Tensor]


@dataclass(frozen=True)
class SavedWeights:
    """A cell's `weights.pt`, or one state dict."""

    path: Path | str  # as messages name it
    models: list[State]
    model_of_client: list[int] | None  # None if one model serves all

    def load_into(self, backbone: Backbone, index: int = 0) -> None:
        """Loads model `index` into `backbone`. Its tensors may be stored under any prefix, among other tensors."""
        try:
            backbone.load_state_dict(backbone.state_dict() | self._matching(index, backbone.state_dict()))
        except InputError as mismatch:
            try:
                backbone.adopt(self._matching(index, backbone.export()))  # another library's names and shapes
            except InputError as error:
                is_native = any(name.endswith(next(iter(backbone.state_dict()), "")) for name in self.models[index])
                raise (mismatch if is_native else error) from None

    def _matching(self, index: int, layout: State) -> State:
        state = self.models[index]
        needed = {name: own for name, own in layout.items() if own.is_floating_point()}
        if not needed:
            raise InputError(f"this model has no weights to take from {self.path}")
        first = next(iter(needed))
        prefixes = [name.removesuffix(first) for name in state if name == first or name.endswith(f".{first}")]
        whole = [prefix for prefix in prefixes if all(prefix + name in state for name in needed)]
        if len(whole) > 1:
            raise InputError(f"{self.path} holds several such models, under {' and '.join(whole)}; save one alone")
        if not whole:
            missing = next(name for name in needed if not prefixes or prefixes[0] + name not in state)
            raise InputError(f"{self.path} is of another model: it lacks {missing}")
        parts = tuple({whole[0] + name.partition(".")[0] + "." for name in needed})
        if extra := [name for name in state if name.startswith(parts) and name.removeprefix(whole[0]) not in layout]:
            raise InputError(f"{self.path} is of another model: it also has {extra[0]}")
        found = {name: state[whole[0] + name] for name in layout if whole[0] + name in state}
        for name, tensor in found.items():
            if tensor.shape != layout[name].shape:
                shapes = f"{tuple(tensor.shape)}, where {tuple(layout[name].shape)} is needed"
                raise InputError(f"{self.path} is of another model or image shape: {name} is {shapes}")
            if not tensor.isfinite().all():
                raise InputError(f"{self.path} holds values in {name} that are not finite")
        return found


def fingerprint(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error


def is_hub_name(text: str) -> bool:
    is_file = Path(text).suffix.lower() in (".pt", ".pth", ".bin", ".ckpt", ".safetensors")
    return not is_file and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text) is not None


def download(name: str) -> Path:
    """A model's weights from Hugging Face, through its client's cache."""
    try:
        return hub.download(name)
    except Exception as error:  # Its errors have no common base.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"init: {name} is not a local file, and its Hugging Face download failed: {cause}") from error


def read(path: Path, name: str | None = None) -> SavedWeights:
    content = load(path)
    if isinstance(content, dict) and {"models", "model_of_client"} <= content.keys():
        models = [_as_state(model, path) for model in content["models"]]
        return SavedWeights(path, models, content["model_of_client"] if len(models) > 1 else None)
    return SavedWeights(name or path, [_as_state(content, path)], None)


def load(path: Path) -> Any:
    """What a file of tensors holds."""
    try:
        if path.suffix.lower() == ".safetensors":
            return load_file(path)
        if zipfile.is_zipfile(path):  # torch would load a flipped bit unnoticed.
            with zipfile.ZipFile(path) as archive:
                if archive.testzip():
                    raise ValueError("a checksum is wrong")
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which could run code. "
            "Save only tensors, with `torch.save(model.state_dict(), FILE)`."
        ) from error
    except Exception as error:  # A damaged file can raise nearly anything in torch's reader.
        cause = str(error).partition(". ")[0] or "it ends early"
        raise InputError(f"{path} is damaged, or not a file of weights: {cause}") from error


def _as_state(content: Any, path: Path) -> State:
    """Flattens a file's content into a state dict.

    The keys of nested dicts, as in a training checkpoint, become prefixes.
    """

    def flatten(value: Any, prefix: str) -> State:
        if not isinstance(value, dict):
            return {prefix[:-1]: value} if isinstance(value, Tensor) and prefix else {}
        return {
            name: tensor for key, item in value.items() for name, tensor in flatten(item, f"{prefix}{key}.").items()
        }

    if state := flatten(content, ""):
        return state
    raise InputError(f"{path} holds no named tensors. Save a model with `torch.save(model.state_dict(), FILE)`.")
