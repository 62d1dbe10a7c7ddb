"""The maths of CFG-MP (arXiv:2601.21892) in plain torch. Nothing here imports ComfyUI."""
