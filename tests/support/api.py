"""The pack's API example on a miniature."""

import json

from testbed import ROOT


def example(**sampler):
    """Node 5 is the sampler and node 7 saves."""
    nodes = json.loads((ROOT / "workflows" / "api" / "sd3.5.json").read_text(encoding="utf-8"))
    nodes["1"] = {"class_type": "CFGMPMiniature", "inputs": {"name": "mini_digits"}}
    nodes["2"]["inputs"]["text"] = "two red 7s and one blue 3"
    nodes["4"]["inputs"].update(width=96, height=96)
    nodes["5"]["inputs"].update({"cfg": 1.5, **sampler})
    return nodes
