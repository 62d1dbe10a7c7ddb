"""bfloat16 arithmetic at float32 speed, for processors that have no bfloat16 instructions."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

PRODUCTS = (F.linear, F.conv2d, F.scaled_dot_product_attention, torch.addmm, torch.Tensor.matmul)


class WideProducts(TorchFunctionMode):
    """Autocast as bfloat16 hardware runs it: products take and give bfloat16, and accumulate in float32."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in PRODUCTS:
            wide = [a.bfloat16().float() if isinstance(a, torch.Tensor) else a for a in args]
            return func(*wide, **(kwargs or {})).bfloat16()
        return func(*args, **(kwargs or {}))
