"""The trained miniatures by name."""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from safetensors.torch import load_file
from torch import nn

from . import WEIGHTS, networks

ARCHITECTURES: dict[str, Callable[[], nn.Module]] = {
    "mini_sd3": lambda: networks.MiniSD3(depth=3),
    "mini_sd3_loose": lambda: networks.MiniSD3(depth=3),
    "mini_digits": lambda: networks.MiniSD3(depth=2),
    "mini_sd3_distilled": lambda: networks.DistilledSD3(networks.MiniSD3(depth=3)),
    "mini_flux": lambda: networks.MiniFlux(single_blocks=5, width=128),
}
DISTILLED = ("mini_sd3_distilled", "mini_flux")  # guidance is an input of the network
STOCK = ("mini_sd3", "mini_sd3_loose", "mini_digits", "mini_flux")  # ComfyUI knows their architectures


def load(name: str) -> nn.Module:
    model = ARCHITECTURES[name]()
    model.load_state_dict(load_file(WEIGHTS / f"{name}.safetensors"))
    return model.requires_grad_(False)


def subject(name: str) -> ModuleType:
    """What a miniature draws: a module with `THINGS`, `SIZE`, a renderer `scenes` and a judge `correct`."""
    return import_module(".digits" if name == "mini_digits" else ".shapes", __package__)
