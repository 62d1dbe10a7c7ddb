"""Everything that the pack knows about ComfyUI's sampling internals, a file per concern."""
