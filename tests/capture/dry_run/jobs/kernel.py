"""Launches a kernel that is written in Triton."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def double(source: tl.tensor, target: tl.tensor, size: tl.constexpr) -> None:
    places = tl.program_id(0) * size + tl.arange(0, size)
    pointers = target + places
    tl.store(pointers, 2 * tl.load(source + places))


double[(1024,)](torch.ones(1 << 20, device="cuda"), torch.zeros(2 << 20, device="cuda"), 1024)
