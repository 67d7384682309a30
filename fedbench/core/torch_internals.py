"""Every private name of torch that FedBench uses. These are why `pyproject.toml` caps torch's version."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode
from torch.utils._pytree import tree_leaves as tree_leaves
from torch.utils._pytree import tree_map_only as tree_map_only

# Each applies an operation to a whole list of tensors in one call.
add_all = torch._foreach_add_
copy_all = torch._foreach_copy_
lerp_all = torch._foreach_lerp_
multiply_all = torch._foreach_mul_
norms_of_all = torch._foreach_norm
zero_all = torch._foreach_zero_

# `torch.optim` reaches the same kernels, through Python that takes as long as a small step.
fused_adam = torch._fused_adam_
fused_adamw = torch._fused_adamw_
fused_sgd = torch._fused_sgd_

sample_dirichlet = torch._sample_dirichlet  # `torch.distributions` takes no generator.
backward_will_reach = torch._C._will_engine_execute_node
is_within_func_transform = torch._C._are_functorch_transforms_active
is_stacked = torch._C._functorch.is_batchedtensor  # whether `vmap` hides a dimension of a tensor

INDEXING = (torch.ops.aten.index, torch.ops.aten.index_put, torch.ops.aten.index_put_, torch.ops.aten._index_put_impl_)


def cpu_has_bfloat16() -> bool:
    """Whether this processor multiplies in bfloat16 itself. Others emulate it, which is slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def onednn_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The matrix product a @ b.T, computed by oneDNN."""
    return torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")  # type: ignore[no-any-return]
