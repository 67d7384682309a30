import copy

import pytest
import torch
import torchvision
from torch import nn

from fedbench.models import BACKBONES
from fedbench.models.base import standardize
from fedbench.models.cpu import layers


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


LAYERS = [
    (nn.Conv2d(16, 5, 3, 2, 1), (3, 16, 7, 6)),
    (nn.Conv2d(16, 1, (1, 4), (3, 1), (0, 2), bias=False), (1, 16, 5, 3)),
    (nn.ConvTranspose2d(16, 3, 4, 2, 1), (3, 16, 4, 5)),
    (nn.ConvTranspose2d(16, 6, 3, 2, 1, output_padding=1), (2, 16, 1, 1)),
    (nn.Linear(600, 300), (7, 600)),
]


@pytest.mark.parametrize(("layer", "shape"), LAYERS)
@pytest.mark.parametrize(("dtype", "onednn"), [(torch.float32, True), (torch.float32, False), (torch.float64, False)])
def test_a_fast_layer_has_torchs_output_and_first_two_derivatives(layer, shape, dtype, onednn, monkeypatch):
    monkeypatch.setattr("fedbench.models.cpu.kernels._USES_ONEDNN", onednn and torch.backends.mkldnn.is_available())
    layer, inputs = copy.deepcopy(layer).to(dtype, memory_format=torch.channels_last), torch.randn(shape, dtype=dtype)

    def derivatives(model):
        sources = [inputs.clone().requires_grad_(), *model.parameters()]
        output = model(sources[0]).tanh_()
        first = torch.autograd.grad(output.square().sum(), sources, retain_graph=True)
        traced = torch.autograd.grad(output.square().sum(), sources, create_graph=True)
        return output, first, torch.autograd.grad(sum(each.square().mean() for each in traced), sources)

    accelerated = layers.accelerate(copy.deepcopy(layer))
    assert type(accelerated) is not type(layer)
    tolerance = 1e-3 if dtype == torch.float32 else 1e-10
    torch.testing.assert_close(derivatives(accelerated), derivatives(layer), rtol=tolerance, atol=tolerance)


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
