"""Hooking into ComfyUI's sampling: all that the pack knows of its internals, a file per concern."""
