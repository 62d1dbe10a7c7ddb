"""Small random instances of ComfyUI's real network classes, each in a graph that suits it."""

import comfy.cldm.cldm
import comfy.controlnet
import comfy.ops
import comfy.supported_models as configs
import torch
from comfy.nested_tensor import NestedTensor

from testbed import random_models

from .graphs import Graph, randn

UNET = {
    "image_size": 8, "in_channels": 4, "model_channels": 32, "num_res_blocks": [1], "channel_mult": [1],
    "transformer_depth": [1], "transformer_depth_middle": 1, "context_dim": 16, "use_spatial_transformer": True,
}  # fmt: skip


def build(config_class, settings, latent, width, **extras):
    model = random_models.model(config_class, settings)
    positive, negative = ([[randn(1, 4, width, seed=seed), dict(extras)]] for seed in (1, 2))
    return Graph(model, positive, negative, {"samples": latent}, steps=4)


def unet():
    settings = {**UNET, "out_channels": 4, "transformer_depth_output": [1, 1]}
    return build(configs.SD15, settings, torch.zeros(1, 4, 8, 8), 16)


def controlnet():
    settings = {**UNET, "hint_channels": 3, "num_heads": 8, "operations": comfy.ops.disable_weight_init}
    network = random_models.randomised(comfy.cldm.cldm.ControlNet(**settings))
    return comfy.controlnet.ControlNet(network, load_device=comfy.model_management.get_torch_device())


def wan(frames=3):
    settings = {"image_model": "wan2.1", "model_type": "t2v", "dim": 48, "ffn_dim": 64, "num_heads": 2}
    settings |= {"num_layers": 1, "text_dim": 16}
    return build(configs.WAN21_T2V, settings, torch.zeros(1, 16, frames, 4, 6), 16)


def qwen_image():
    settings = {"image_model": "qwen_image", "num_layers": 1, "num_attention_heads": 1, "joint_attention_dim": 16}
    return build(configs.QwenImage, settings, torch.zeros(1, 16, 1, 6, 4), 16)


def flux2(guidance_embed=False):
    settings = {
        "image_model": "flux2", "in_channels": 128, "out_channels": 128, "patch_size": 1, "vec_in_dim": None,
        "context_in_dim": 16, "hidden_size": 32, "mlp_ratio": 3.0, "num_heads": 1, "depth": 1, "depth_single_blocks": 1,
        "axes_dim": [8, 8, 8, 8], "theta": 2000, "qkv_bias": False, "guidance_embed": guidance_embed, "ops_bias": False,
        "global_modulation": True, "mlp_silu_act": True, "txt_ids_dims": [3], "default_ref_method": "index",
    }  # fmt: skip
    return build(configs.Flux2, settings, torch.zeros(1, 128, 3, 4), 16, pooled_output=None)


LTX = {"num_layers": 1, "num_attention_heads": 2, "attention_head_dim": 24, "cross_attention_dim": 48}


def ltx():
    settings = {"image_model": "ltxv", "caption_channels": 16, **LTX}
    return build(configs.LTXV, settings, torch.zeros(1, 128, 2, 3, 3), 16, attention_mask=torch.ones(1, 4, dtype=int))


def ltx_audio_video():
    settings = {"image_model": "ltxav", "caption_channels": 16, **LTX}
    settings |= {"audio_num_attention_heads": 2, "audio_attention_head_dim": 8, "audio_cross_attention_dim": 16}
    settings |= {"connector_num_attention_heads": 2, "connector_attention_head_dim": 8, "connector_num_layers": 0}
    latent = NestedTensor([torch.zeros(1, 128, 2, 3, 3), torch.zeros(1, 8, 5, 16)])
    return build(configs.LTXAV, settings, latent, 32)
