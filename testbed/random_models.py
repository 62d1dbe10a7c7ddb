"""ComfyUI's real network classes with random weights."""

from typing import Any

import comfy.supported_models
import torch
from torch import nn

from . import toy


def randomised(network: nn.Module) -> nn.Module:
    """Weights that keep activations near unit size."""
    for index, (name, weight) in enumerate(network.named_parameters()):
        spread = weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.1
        gain = weight.ndim == 1 and not name.endswith("bias")
        values = torch.randn(weight.shape, generator=torch.Generator().manual_seed(index))
        weight.data.copy_(values * spread + gain)
    return network


def model(config_class: Any, settings: dict[str, Any], dtype: torch.dtype = torch.float32) -> Any:
    config = config_class(settings)
    config.set_inference_dtype(dtype, None)
    return toy.patcher(randomised(config.get_model({})))


def sd35(depth: int, dtype: torch.dtype) -> Any:
    """SD3.5 Medium's architecture, which has its size at a depth of 24."""
    settings: dict[str, Any] = {"in_channels": 16, "patch_size": 2, "depth": depth, "input_size": None}
    settings |= {"qk_norm": "rms", "adm_in_channels": 2048, "x_block_self_attn_layers": list(range(depth // 2 + 1))}
    context = {"target": "torch.nn.Linear", "params": {"in_features": 4096, "out_features": 64 * depth}}
    return model(comfy.supported_models.SD3, settings | {"context_embedder_config": context}, dtype)


def sd35_prompt(seed: int) -> list[Any]:
    generator = torch.Generator().manual_seed(seed)
    context, pooled = (torch.randn(shape, generator=generator) for shape in ((1, 154, 4096), (1, 2048)))
    return [[context, {"pooled_output": pooled}]]
