import copy

import pytest
import torch

from fedbench.training.second_device import DEVICE, PretendDevice


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there, here: there + here,
        lambda there, here: torch.cat([there, here]),
        lambda there, here: here.sum().add_(there.sum()),
        lambda there, here: here[there.long()],
        lambda there, here: torch.nn.Linear(2, 2)(there),
        lambda there, here: there.cpu() * there,
        lambda there, here: copy.deepcopy(there[:1]).exp() * torch.ones(2),
        lambda there, here: there.numpy(),
    ],
)
def test_it_refuses_what_cuda_refuses(mistake):
    with PretendDevice(), pytest.raises((RuntimeError, TypeError), match="GPU"):
        mistake(torch.ones(2, device=DEVICE), torch.ones(2))


def test_it_allows_what_cuda_allows():
    with PretendDevice():
        here, layer = torch.ones(2), torch.nn.Linear(2, 2).to(DEVICE)
        there = here.to(DEVICE)
        layer(there * here.sum() + there[here.long()] + here.type_as(there) + there.new_ones(2)).sum().backward()
        here.copy_(there)
        assert (here.device.index, layer.weight.grad.device, there.cpu().numpy().sum()) == (None, DEVICE, 2)
