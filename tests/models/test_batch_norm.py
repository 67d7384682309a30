import pytest
import torch
from torch import nn

from fedbench.models.batch_norm import BatchNorm2d


class AsIfOnGpu(torch.Tensor):
    is_cuda = True


@pytest.mark.parametrize(("momentum", "batches_counted"), [(0.1, 0), (None, 2)])
def test_the_gpus_branch_has_torchs_outputs_gradients_and_statistics(momentum, batches_counted):
    own, plain = (kind(3, momentum=momentum) for kind in (BatchNorm2d, nn.BatchNorm2d))
    for images in torch.randn(2, 4, 3, 5, 5):
        outputs, expected = own(images.as_subclass(AsIfOnGpu)).as_subclass(torch.Tensor), plain(images)
        torch.testing.assert_close(outputs, expected)
        (outputs + expected).pow(3).sum().backward()
    torch.testing.assert_close(own.weight.grad, plain.weight.grad)
    torch.testing.assert_close([own.running_mean, own.running_var], [plain.running_mean, plain.running_var])
    assert own.num_batches_tracked == batches_counted
