"""Measure CFG-MP on any text-to-image workflow, through a running ComfyUI."""


class Problem(Exception):
    """What stops an evaluation, with its cause and its remedy. The user sees the message alone."""
