"""A convolution of small maps as a gather and matrix products, in three arrangements of memory."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from fedbench.models.cpu.kernels import product

Pair = tuple[int, ...]

_FEW_COLUMNS = 16  # MKL is ten times slower on a result that is narrower than this, than on its transpose.


@dataclass(frozen=True)
class Geometry:
    batch: int
    size: Pair  # of the maps that are read
    kernel: Pair
    stride: Pair
    padding: Pair

    @property
    def output_size(self) -> Pair:
        sides = zip(self.size, self.kernel, self.stride, self.padding, strict=True)
        return tuple((side + 2 * margin - taps) // step + 1 for side, taps, step, margin in sides)

    def numbered(self, batch: int) -> Tensor:
        """The number of each pixel in the padded maps (batch, H, W). All padding has the number after the last."""
        pixels, (top, left) = batch * self.size[0] * self.size[1], self.padding
        return F.pad(torch.arange(pixels).view(batch, *self.size), (left, left, top, top), value=pixels)

    def windows(self, padded: Tensor) -> Tensor:
        """(batch, output rows, output columns, kernel rows, kernel columns)."""
        return padded.unfold(1, self.kernel[0], self.stride[0]).unfold(2, self.kernel[1], self.stride[1])


class Patches:
    """For channels-last maps and kernels: a row (taps, channels) for each output pixel, with all that it reads.

    The five steps below are all linear, and a convolution and its gradients are made of them.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._output_size = geometry, geometry.output_size
        self._margins = (0, 0, *(geometry.padding[1],) * 2, *(geometry.padding[0],) * 2)
        numbered, pixels = geometry.numbered(geometry.batch), geometry.batch * geometry.size[0] * geometry.size[1]
        sources, places = self._windows(numbered), self._windows(torch.arange(numbered.numel()).view_as(numbered))
        self._count, self._taps = sources.shape[:3].numel(), sources.numel()
        self._starts = places[..., 0].flatten()  # A kernel's row reads one run of memory.
        readers = torch.bincount(sources.flatten(), minlength=pixels)[:pixels]
        self._readers = sources.flatten().argsort(stable=True)[: int(readers.sum())]
        self._first_reader = readers.cumsum(0) - readers

    def _windows(self, padded: Tensor) -> Tensor:
        return self._geometry.windows(padded)

    def gather(self, maps: Tensor) -> Tensor:
        """The patches of these maps."""
        channels = maps.shape[1]
        padded = torch.constant_pad_nd(maps.permute(0, 2, 3, 1), self._margins).reshape(-1)
        runs = padded.unfold(0, self._geometry.kernel[1] * channels, channels)
        return runs.index_select(0, self._starts).view(self._count, -1)

    def as_matrix(self, outputs: Tensor) -> Tensor:
        """Output maps (N, C, H, W), or their gradient, in the form that the two gradients take."""
        return outputs.permute(0, 2, 3, 1).reshape(-1, outputs.shape[1])

    def convolve(self, patches: Tensor, kernels: Tensor) -> Tensor:
        """The output maps."""
        rows = product(patches, _matrix(kernels))
        return rows.view(self._geometry.batch, *self._output_size, -1).permute(0, 3, 1, 2)

    def gradient_of_maps(self, outputs: Tensor, kernels: Tensor) -> Tensor:
        return self._scatter(product(outputs, _matrix(kernels).T))

    def gradient_of_kernels(self, outputs: Tensor, patches: Tensor) -> Tensor:
        return self._as_kernels(product(outputs.T, patches.T))

    def _scatter(self, patches: Tensor) -> Tensor:
        """The transpose of `gather`: each pixel sums what was read from it."""
        rows = torch.embedding_bag(patches.view(self._taps, -1), self._readers, self._first_reader)[0]
        return rows.view(self._geometry.batch, *self._geometry.size, -1).permute(0, 3, 1, 2)

    def _as_kernels(self, matrix: Tensor) -> Tensor:
        return matrix.view(matrix.shape[0], *self._geometry.kernel, -1).permute(0, 3, 1, 2)


def _matrix(kernels: Tensor) -> Tensor:
    return kernels.permute(0, 2, 3, 1).flatten(1)


class RowPatches(Patches):
    """Patches that are one pixel high, with a product for each row of the kernel.

    They hold each value fewer times, and no product is spent on the padding above and below, which is a third of a
    3x3 kernel's work on a 2x2 map. Outputs and patches are sorted by their row in the map, so that each product reads
    one block and adds to one block.
    """

    def __init__(self, geometry: Geometry) -> None:
        height, step = geometry.size[0], geometry.stride[0]
        self._order = sorted(range(height), key=lambda row: row % step)
        super().__init__(geometry)
        self._blocks = []  # for each row of the kernel, the outputs and the patches that it connects
        line = geometry.batch * self._output_size[1]
        for offset in range(-geometry.padding[0], geometry.kernel[0] - geometry.padding[0]):
            live = [row for row in range(self._output_size[0]) if 0 <= row * step + offset < height]
            firsts = (live[0], self._order.index(live[0] * step + offset)) if live else (0, 0)
            self._blocks.append([slice(first * line, (first + len(live)) * line) for first in firsts])

    def _windows(self, padded: Tensor) -> Tensor:
        """(input rows, N, output columns, kernel columns)."""
        rows = padded.transpose(0, 1)[torch.tensor(self._order) + self._geometry.padding[0]]
        return rows.unfold(2, self._geometry.kernel[1], self._geometry.stride[1])

    def as_matrix(self, outputs: Tensor) -> Tensor:
        return outputs.permute(2, 0, 3, 1).reshape(-1, outputs.shape[1])

    def convolve(self, patches: Tensor, kernels: Tensor) -> Tensor:
        (height, width), batch = self._output_size, self._geometry.batch
        rows = patches.new_zeros(height * batch * width, kernels.shape[0])
        for (output, patch), taps in zip(self._blocks, kernels.permute(2, 3, 1, 0).flatten(1, 2).unbind(), strict=True):
            rows[output].addmm_(patches[patch], taps)
        return rows.view(height, batch, width, -1).transpose(0, 1).contiguous().permute(0, 3, 1, 2)

    def gradient_of_maps(self, outputs: Tensor, kernels: Tensor) -> Tensor:
        patches = outputs.new_zeros(self._count, kernels.shape[1] * kernels.shape[3])
        for (output, patch), taps in zip(self._blocks, kernels.permute(2, 0, 3, 1).flatten(2).unbind(), strict=True):
            patches[patch].addmm_(outputs[output], taps)
        return self._scatter(patches)

    def gradient_of_kernels(self, outputs: Tensor, patches: Tensor) -> Tensor:
        matrix, columns = outputs.new_empty(outputs.shape[1], len(self._blocks), patches.shape[1]), outputs.T
        for row, (output, patch) in enumerate(self._blocks):
            matrix[:, row].addmm_(columns[:, output], patches[patch], beta=0)
        return self._as_kernels(matrix)


class PlanarPatches(Patches):
    """For torch's default layout, which a user's model may count on: a column (channels, taps) for each output pixel.

    The batch comes last in memory, so that the gather copies runs of values.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._output_size = geometry, geometry.output_size
        self._sources = geometry.windows(geometry.numbered(1)).permute(0, 3, 4, 1, 2).flatten()
        self._pixels = geometry.size[0] * geometry.size[1]
        self._columns = geometry.batch * self._output_size[0] * self._output_size[1]

    def gather(self, maps: Tensor) -> Tensor:
        padded = torch.constant_pad_nd(maps.flatten(2).permute(1, 2, 0), (0, 0, 0, 1))  # (C, pixels + 1, N)
        return padded.index_select(1, self._sources).view(-1, self._columns)

    def as_matrix(self, outputs: Tensor) -> Tensor:
        return outputs.permute(1, 2, 3, 0).reshape(-1, self._columns)

    def convolve(self, patches: Tensor, kernels: Tensor) -> Tensor:
        return self._as_maps(product(kernels.flatten(1), patches.T), self._output_size)

    def gradient_of_maps(self, outputs: Tensor, kernels: Tensor) -> Tensor:
        transposed = kernels.flatten(1).T
        patches = product(outputs.T, transposed).T if self._columns < _FEW_COLUMNS else product(transposed, outputs.T)
        patches = patches.reshape(kernels.shape[1], -1, self._geometry.batch)
        padded = patches.new_zeros(kernels.shape[1], self._pixels + 1, self._geometry.batch)
        return self._as_maps(padded.index_add_(1, self._sources, patches)[:, :-1], self._geometry.size)

    def gradient_of_kernels(self, outputs: Tensor, patches: Tensor) -> Tensor:
        return product(outputs, patches).view(outputs.shape[0], -1, *self._geometry.kernel)

    def _as_maps(self, planes: Tensor, size: Pair) -> Tensor:
        maps = planes.view(planes.shape[0], *size, self._geometry.batch).permute(3, 0, 1, 2)
        return maps.clone(memory_format=torch.contiguous_format)
