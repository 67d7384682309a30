"""torchvision's ResNet-18, without the kernel taps that small images never reach."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fedbench.data.arrays import Shape
from fedbench.models.base import Backbone, standardize
from fedbench.models.cpu.layers import linear


class FoldedConv(nn.Module):
    """A convolution whose output is one pixel, as a linear layer over the taps that do not lie on padding."""

    def __init__(self, conv: nn.Conv2d, height: int, width: int) -> None:
        super().__init__()
        top, left = (int(padding) for padding in conv.padding)
        live = conv.weight.detach()[:, :, top : top + height, left : left + width]
        self.weight = nn.Parameter(live.clone(memory_format=torch.contiguous_format))
        self.margins = (
            left,
            conv.kernel_size[1] - left - live.shape[3],
            top,
            conv.kernel_size[0] - top - live.shape[2],
        )
        self.full_size = conv.weight.numel()  # The channel counts this, so that traffic compares with the papers'.

    def forward(self, maps: Tensor) -> Tensor:
        height, width = self.weight.shape[2:]
        return linear(maps[:, :, :height, :width].flatten(1), self.weight.flatten(1))[:, :, None, None]


def fold(network: nn.Module, example: Tensor) -> None:
    """Replaces each convolution that gives one pixel for inputs like `example`. The function stays the same."""
    convs = {module: name for name, module in network.named_modules() if isinstance(module, nn.Conv2d)}
    folded: dict[str, FoldedConv] = {}

    def observe(conv: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        if output.shape[2:] == (1, 1):
            folded[convs[conv]] = FoldedConv(conv, *inputs[0].shape[2:])

    hooks = [conv.register_forward_hook(observe) for conv in convs]
    with torch.no_grad():
        network.eval()(example)
    network.train()
    for hook in hooks:
        hook.remove()
    for name, replacement in folded.items():
        network.set_submodule(name, replacement)


class ResNet18(Backbone):
    """torchvision's ResNet-18.

    At 32x32, layer4 works on 1x1 maps, and dropping the weights that only ever see padding leaves 4.2M of the 11.2M.
    Grey images are repeated over three channels.
    """

    width = 512

    def __init__(self, shape: Shape) -> None:
        from torchvision.models import resnet18  # Importing torchvision takes seconds.

        super().__init__()
        self.network = resnet18()
        self.network.fc = nn.Identity()
        self.adapt()
        fold(self.network.to(memory_format=torch.channels_last), torch.zeros(1, 3, *shape[1:]))

    def adapt(self) -> None:
        """Changes torchvision's network before it is folded."""

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.network(standardize(images.expand(-1, 3, -1, -1)))
        return features

    def export(self) -> dict[str, Tensor]:
        """torchvision's state dict, without `fc`. The taps that folding dropped are zero."""
        state: dict[str, Tensor] = self.network.state_dict()
        return state | {name: F.pad(state[name], conv.margins) for name, conv in self._folded().items()}

    def adopt(self, exported: dict[str, Tensor]) -> None:
        live = {name: F.pad(exported[name], [-side for side in conv.margins]) for name, conv in self._folded().items()}
        self.network.load_state_dict(self.network.state_dict() | exported | live)

    def _folded(self) -> dict[str, FoldedConv]:
        modules = self.network.named_modules()
        return {f"{name}.weight": module for name, module in modules if isinstance(module, FoldedConv)}


class ResNet18Cifar(ResNet18):
    """ResNet-18 with a 3x3 first convolution of stride 1 and no max-pooling, as is usual at 32x32."""

    def adapt(self) -> None:
        self.network.conv1, self.network.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
        nn.init.kaiming_normal_(self.network.conv1.weight, mode="fan_out", nonlinearity="relu")
