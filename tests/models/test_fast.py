import copy

import pytest
import torch
import torchvision
from torch import nn

from fedbench.models import BACKBONES
from fedbench.models.base import standardize
from fedbench.models.cpu import kernels, layers


def torchvisions(name):
    network = torchvision.models.resnet18()
    network.fc = nn.Identity()
    if name == "resnet18_cifar":
        network.conv1, network.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return network.double()


@pytest.mark.parametrize(("name", "size"), [("resnet18", 32), ("resnet18", 28), ("resnet18_cifar", 12)])
def test_the_fast_resnets_load_into_torchvisions_and_match_its_outputs_and_gradients(name, size):
    ours, theirs = layers.accelerate(BACKBONES[name]((3, size, size))).double(), torchvisions(name)
    theirs.load_state_dict(ours.export())
    assert sum(isinstance(layer, layers.Conv2d) for layer in ours.modules()) >= 14

    images, direction = torch.rand(4, 3, size, size, dtype=torch.float64), torch.randn(4, 512, dtype=torch.float64)
    outputs = [ours(images), theirs(standardize(images))]
    for output in outputs:
        (output * direction).sum().backward()
    torch.testing.assert_close(*outputs, rtol=1e-9, atol=1e-9)
    torch.testing.assert_close(ours.export(), theirs.state_dict(), rtol=1e-9, atol=1e-9)  # BatchNorm's statistics
    for weight in ours.parameters():
        weight.data = weight.grad
    gradients = ours.export()
    for key, weight in theirs.named_parameters():
        torch.testing.assert_close(gradients[key], weight.grad, rtol=1e-8, atol=1e-8)


ARRANGED = [  # a layer, its input's shape, and the arrangement that runs it
    (nn.Conv2d(16, 5, 3, 2, 1), (3, 16, 7, 6), "Patches"),
    (nn.Conv2d(16, 1, (1, 4), (3, 1), (0, 2), bias=False), (1, 16, 5, 3), "Patches"),
    (nn.Conv2d(3, 8, 7, 2, 3), (2, 3, 9, 8), "Patches"),
    (nn.ConvTranspose2d(16, 3, 4, 2, 1), (3, 16, 4, 5), "Patches"),
    (nn.ConvTranspose2d(16, 6, 3, 2, 1, output_padding=1), (2, 16, 1, 1), "Patches"),
    (nn.Conv2d(16, 5, 3, 1, 1), (3, 16, 2, 2), "RowPatches"),
    (nn.Conv2d(16, 5, 3, 1, 1), (3, 16, 1, 2), "RowPatches"),
    (nn.Conv2d(16, 5, (5, 2), (3, 2), (2, 0)), (2, 16, 8, 7), "RowPatches"),
    (nn.Conv2d(16, 5, 3, 2, 0), (2, 16, 8, 5), "RowPatches"),
    (nn.ConvTranspose2d(16, 16, 4, 2, 1), (3, 16, 4, 5), "RowPatches"),
    (nn.Conv2d(16, 5, 3, 2, 1), (3, 16, 7, 6), "PlanarPatches"),
    (nn.Conv2d(16, 5, 1, 2), (1, 16, 2, 2), "PlanarPatches"),
    (nn.ConvTranspose2d(16, 3, (4, 3), 2, 1), (3, 16, 2, 3), "PlanarPatches"),
]


@pytest.fixture
def arrangements(monkeypatch):
    """The names of the arrangements that have run."""
    used, choose = set(), layers._arrangement.__wrapped__

    def noting(*shapes):
        used.add(type(chosen := choose(*shapes)).__name__)
        return chosen

    monkeypatch.setattr(layers, "_arrangement", noting)
    return used


def assert_same_derivatives(layer, inputs):
    def derivatives(model):
        sources = [inputs.clone().requires_grad_(), *model.parameters()]
        output = model(sources[0]).tanh_()
        first = torch.autograd.grad(output.square().sum(), sources, retain_graph=True)
        traced = torch.autograd.grad(output.square().sum(), sources, create_graph=True)
        return output, first, torch.autograd.grad(sum(each.square().mean() for each in traced), sources)

    accelerated = layers.accelerate(copy.deepcopy(layer))
    assert type(accelerated) is not type(layer)
    tolerance = 1e-3 if inputs.dtype == torch.float32 else 1e-10
    ours, theirs = derivatives(accelerated), derivatives(layer)
    torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    assert ours[0].is_contiguous() == theirs[0].is_contiguous()


@pytest.fixture(params=[(torch.float32, True), (torch.float32, False), (torch.float64, False)])
def dtype(request, monkeypatch):
    """Each precision, with each library that may multiply in it."""
    dtype, onednn = request.param
    monkeypatch.setattr(kernels, "_USES_ONEDNN", onednn and torch.backends.mkldnn.is_available())
    return dtype


@pytest.mark.parametrize(("layer", "shape", "arrangement"), ARRANGED)
def test_a_fast_convolution_has_torchs_output_and_first_two_derivatives(
    layer, shape, arrangement, dtype, arrangements, monkeypatch
):
    if arrangement == "RowPatches":
        monkeypatch.setattr(layers, "MIN_SAVING", 0)
    layout = torch.contiguous_format if arrangement == "PlanarPatches" else torch.channels_last
    assert_same_derivatives(copy.deepcopy(layer).to(dtype, memory_format=layout), torch.randn(shape, dtype=dtype))
    assert arrangements == {"Patches" if arrangement == "RowPatches" and kernels._USES_ONEDNN else arrangement}


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(600, 300), (7, 600)),
        (nn.MaxPool2d(2), (2, 5, 7, 6)),
        (nn.MaxPool2d(3, 2, 1, ceil_mode=True), (2, 5, 8, 6)),
    ],
)
def test_the_other_fast_layers_match_torchs_even_where_maxima_tie(layer, shape, dtype):
    assert_same_derivatives(copy.deepcopy(layer).to(dtype), torch.randn(shape, dtype=dtype).round() / 4)


def test_in_bfloat16_a_small_convolution_stays_fast_and_its_gradients_are_float32(arrangements):
    layer, inputs = nn.Conv2d(16, 8, 3, padding=1).to(memory_format=torch.channels_last), torch.randn(4, 16, 2, 2)
    results = []
    for model in (layer, layers.accelerate(copy.deepcopy(layer))):
        with torch.autocast("cpu", torch.bfloat16):
            output = model(inputs)
        results.append((output, torch.autograd.grad(output.float().sum(), [*model.parameters()])))
    torch.testing.assert_close(*results, rtol=0.03, atol=0.05)
    assert (arrangements, results[1][0].dtype) == ({"Patches"}, torch.bfloat16)


def test_unusual_layers_and_uses_stay_with_torch():
    unusual = [{"groups": 2}, {"dilation": 2}, {"padding": "same"}, {"padding": 1, "padding_mode": "reflect"}]
    convolutions = [nn.Conv2d(16, 16, 3, **options).to(memory_format=torch.channels_last) for options in [*unusual, {}]]
    *others, layer = map(layers.accelerate, convolutions)
    assert ({type(each) for each in others}, type(layer)) == ({nn.Conv2d}, layers.Conv2d)
    inputs = torch.randn(2, 3, 16, 5, 5)
    torch.testing.assert_close(torch.vmap(layer)(inputs), torch.stack([layer(each) for each in inputs]))
    assert layer(inputs[0, :0]).shape == (0, 16, 3, 3)


@pytest.mark.parametrize("size", [1, 3])
def test_a_model_in_torchs_default_layout_can_still_be_viewed_flat(size):
    layer = layers.accelerate(nn.Conv2d(16, 4, size))
    assert layer(torch.randn(2, 16, 5, 5)).is_contiguous()
    assert layer.weight.is_contiguous()
