import pytest
import torch
import torchvision

from fedbench import Decoder
from fedbench.models import BACKBONES, FOR_VECTORS
from fedbench.models.base import standardize
from fedbench.training.channel import size_in_bytes
from fedbench.training.cuda_graphs.recorders import observed


@pytest.mark.parametrize("size", [8, 28, 32])
def test_resnet18_is_torchvisions_function_and_is_counted_at_its_size(size):
    torch.manual_seed(0)
    ours = BACKBONES["resnet18"]((3, size, size))
    torch.manual_seed(0)
    theirs = torchvision.models.resnet18()
    theirs.fc = torch.nn.Identity()
    assert size_in_bytes(ours) == size_in_bytes(theirs)
    assert sum(p.numel() for p in ours.parameters()) < 4.3e6

    images = torch.rand(4, 3, size, size, dtype=torch.float64)
    outputs = [ours.double()(images), theirs.double()(standardize(images))]
    for output in outputs:
        output.square().sum().backward()
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(ours.network.conv1.weight.grad, theirs.conv1.weight.grad)


@pytest.mark.parametrize(("name", "millions"), [("resnet8", 1.2), ("wrn28_2", 1.5), ("wrn28_8", 23.3)])
def test_the_papers_networks_have_their_usual_size(name, millions):
    assert round(sum(weight.numel() for weight in BACKBONES[name]((3, 32, 32)).parameters()) / 1e6, 1) == millions


@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), (3, 32, 32), (3, 45, 20)])
def test_models_fit_any_shape(shape):
    for name in BACKBONES.keys() - FOR_VECTORS:
        backbone = BACKBONES[name](shape)
        assert backbone(torch.rand(2, *shape)).shape == (2, backbone.width)
    assert Decoder(5, shape)(torch.rand(2, 5)).shape == (2, *shape)


def test_resnet9_has_no_adaptive_pooling_whose_gradient_a_gpu_cannot_repeat():
    with observed() as observer:
        BACKBONES["resnet9"]((1, 16, 16))(torch.rand(2, 1, 16, 16))
    names = {operation.overloadpacket.__name__ for operation, *_ in observer.calls}
    assert "amax" in names and "adaptive_max_pool2d" not in names
