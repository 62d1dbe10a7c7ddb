"""Labelled pictures, drawn with Pillow, which comes with ComfyUI."""
