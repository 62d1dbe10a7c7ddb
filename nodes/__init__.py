"""The pack's nodes."""

from comfy_api.latest import ComfyExtension, io

from .apply import CFGMPApply
from .compare.custom import CFGMPCompareCustom
from .compare.node import CFGMPCompare
from .sampler import CFGMPSampler
from .sampler_advanced import CFGMPSamplerAdvanced
from .sampler_custom import CFGMPSamplerCustom
from .scout.node import CFGMPSeedScout


class Extension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            CFGMPSampler,
            CFGMPSamplerAdvanced,
            CFGMPApply,
            CFGMPSamplerCustom,
            CFGMPCompare,
            CFGMPCompareCustom,
            CFGMPSeedScout,
        ]


async def comfy_entrypoint() -> Extension:
    return Extension()
