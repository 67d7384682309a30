"""Checks a cell's model and saved weights before anything is trained."""

import copy
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch
from torch.nn import functional as F
from torch.nn.modules.module import register_module_forward_pre_hook

from fedbench.cell import Cell, Start
from fedbench.config.document import Given
from fedbench.config.suite import Layer
from fedbench.core.errors import InputError, explained
from fedbench.core.files import expand_home
from fedbench.core.seeding import seeded_globals
from fedbench.data.arrays import Shape
from fedbench.method.probe import PIXELS, UNTRAINED
from fedbench.models import BACKBONES, Classifier, saved
from fedbench.models.base import Variant
from fedbench.models.cpu.layers import accelerate
from fedbench.models.modules import copy_extras, detach_attributes, extras, restore_extras
from fedbench.plugins import registry
from fedbench.training.aggregation import Average
from fedbench.training.inference import infer
from fedbench.training.optimizer import Optimizer, OptimizerState


def check_model(cell: Cell) -> None:
    if cell.settings.model not in BACKBONES:
        recomputes = _try_model(cell.settings.model, cell.code, cell.data.shape, Variant.of(cell.settings))
        if recomputes and not registry.method(cell.method).allows_recomputation:
            cause = "the model repeats its forward pass within the backward one, as `torch.utils.checkpoint` does"
            raise InputError(f"{cause}, and {cell.inputs['method']} would get wrong gradients from that")


@lru_cache
def _try_model(reference: str, code: str, shape: Shape, variant: Variant) -> bool:
    """Raises InputError if the model cannot be trained, copied, evaluated and averaged.

    Returns whether it recomputes its forward pass during the backward pass.
    """
    name = registry.model(reference).__name__

    @contextmanager
    def failing(how: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise InputError(f"{name}({shape}) {how}: {explained(error)}") from error

    recomputed: list[torch.nn.Module] = []
    with seeded_globals(0), torch.enable_grad():
        with failing("fails on two images"):
            backbone = accelerate(registry.backbone(reference, shape, variant))
            found, expected = tuple(backbone(torch.rand(2, *shape)).shape), (2, backbone.width)
        if found != expected:
            raise InputError(f"{name} gives {found} for two images, but its `width` promises {expected}")
        with failing("cannot be copied, and each client needs a copy"):
            detach_attributes(backbone)
            original = Classifier(backbone, classes=2)
            model = copy.deepcopy(original)
            if not all(weight.is_leaf for weight in model.parameters()):
                raise TypeError("torch cannot copy the weights of a scripted layer, so remove `torch.jit.script`")
            copy_extras(model, original)
            restore_extras(model, extras(model), torch.device("cpu"))
        with failing("cannot take a step of training"):
            trained: list[torch.Tensor] = [weight for weight in model.parameters() if weight.requires_grad]
            for count in (2, 3):
                loss = F.cross_entropy(model(torch.rand(count, *shape)), torch.arange(count) % 2)
                if not loss.isfinite():
                    raise ValueError("its outputs are not finite")
                with register_module_forward_pre_hook(lambda module, _: recomputed.append(module)):
                    OptimizerState(Optimizer("adam", lr=1e-3), trained).descend(loss, lr=1e-3)
        with failing("cannot be scored in eval mode"):
            infer(model, torch.zeros(5, *shape, dtype=torch.uint8))
        with failing("cannot be averaged and checkpointed"):
            average, stored = Average(), io.BytesIO()
            for _ in range(2):
                average.add(model)
            average.write_to(model)
            torch.save(model.state_dict(), stored)
            model.load_state_dict(torch.load(io.BytesIO(stored.getvalue()), weights_only=True))
    return bool(recomputed)


def with_start(cell: Cell, row: str, source: Cell, given: Given) -> Cell:
    """The cell, starting from the backbone that another row's cell has trained."""
    own, other = cell.settings, source.settings
    if cell.is_probe_row and cell.options["encoder"] != UNTRAINED:
        return cell
    has_weights = not (source.is_probe_row or other.model == "linear")
    if not (has_weights and registry.method(source.method).exposes_backbone(source.options)):
        raise given.error(f"the row '{row}' leaves no trained backbone to start from")
    if len({(each.model, each.norm, each.features, each.features_size) for each in (own, other)}) > 1 or (
        cell.data.shape != source.data.shape
    ):
        raise given.error(f"the row '{row}' trains another model. Give both rows one `model`, `norm` and image shape.")
    earlier: Cell | None = source
    while own.validation and earlier:
        reads_them = not _datasets(cell).isdisjoint(_datasets(earlier) | {str(earlier.inputs["public"])})
        if reads_them and _validation(earlier) != _validation(cell):
            cause = f"the row '{row}' would train on this row's validation images"
            raise given.error(f"{cause}. Give both the same `dataset`, `validation` and `train_size`.")
        earlier = earlier.source
    return replace(cell, start=Start(row, source))


def _datasets(cell: Cell) -> set[str]:
    """The fingerprints of the datasets that hold the cell's images."""
    return {cell.data.fingerprint, cell.data.same_images or cell.data.fingerprint}


def _validation(cell: Cell) -> tuple[object, ...]:
    """What decides, with the seed, which images are held out."""
    own = cell.settings
    subset = own.partition == "natural" and own.clients != cell.data.clients and own.clients
    return cell.data.fingerprint, own.validation, own.train_size, subset


def with_saved_weights(cell: Cell, merged: Layer, folder: Path) -> Cell:
    """The cell with the saved weights that `encoder` and `init` name, located and checked."""
    if cell.is_probe_row:
        encoder = cell.options["encoder"]
        if encoder.lower() in (UNTRAINED, PIXELS):
            cell = cell.with_values({"encoder": encoder.lower()})
        else:
            cell = _with_file(cell, "encoder", merged, folder, f"{UNTRAINED}, {PIXELS}")
        if encoder.lower() != UNTRAINED:
            return cell.with_values({"init": None})
    name = cell.settings.init
    if name is None:
        return cell
    if saved.is_hub_name(name) and not (merged["init"].folder(folder) / name).exists():
        return replace(cell, weights={"init": name})
    return _with_file(cell, "init", merged, folder, "a name on Hugging Face")


def _with_file(cell: Cell, key: str, merged: Layer, folder: Path, alternatives: str) -> Cell:
    given = merged[key]
    path = (given.folder(folder) / expand_home(given.value)).absolute()
    with given.blamed():
        if not path.exists():
            raise InputError(f"{path} does not exist. Give {alternatives}, or a file of weights.")
        fingerprint = saved.fingerprint(path)
        clients = _clients_in(
            path, fingerprint, cell.settings.model, Variant.of(cell.settings), cell.code, cell.data.shape
        )
    if clients and (key == "init" or clients != cell.settings.clients):
        needed = "one model for all" if key == "init" else cell.settings.clients
        raise given.error(f"{path} has a model for each of {clients} clients, not {needed}")
    return replace(cell.with_values({key: str(path)}), weights={key: fingerprint})


@lru_cache
def _clients_in(path: Path, fingerprint: str, model: str, variant: Variant, code: str, shape: Shape) -> int | None:
    """Checks that every model in the file fits the backbone.

    Returns the number of clients, or None if the file holds one shared model.
    """
    weights, backbone = saved.read(path), registry.backbone(model, shape, variant)
    for index in range(len(weights.models)):
        weights.load_into(backbone, index)
    return len(weights.model_of_client) if weights.model_of_client else None
