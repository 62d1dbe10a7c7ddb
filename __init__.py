"""CFG-MP for ComfyUI: classifier-free guidance with manifold projection (arXiv:2601.21892)."""

from .nodes import comfy_entrypoint

WEB_DIRECTORY = "web"

__all__ = ["WEB_DIRECTORY", "comfy_entrypoint"]
