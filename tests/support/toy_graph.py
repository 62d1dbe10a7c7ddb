"""Build a workflow that samples in no time, in the browser."""

from support.app import SEEDS

ENDLESS = {"steps": 10000, "mode": "exact", "iterations": 32}


class ToyGraph:
    """The toy model in the tab in view. Nodes go by name."""

    def __init__(self, app):
        self.app, self.ids, self.places = app, {}, {}
        self.add("toy", "CFGMPToy", [0, 0])
        self.add("size", "EmptySD3LatentImage", [0, 160], width=64, height=64)

    def add(self, name, kind, place, **inputs):
        known = {each: [self.ids[each], self.places[each], {}] for each in self.ids}
        self.ids, self.places[name] = self.app.build(known | {name: [kind, place, inputs]}), place

    def set(self, name, **inputs):
        self.add(name, self.ids[name], self.places[name], **inputs)

    def sampler(self, name, kind, x, **inputs):
        wires = {"model": ["toy", 0], "positive": ["toy", 1], "negative": ["toy", 2], "latent_image": ["size", 0]}
        values = {"seed": next(SEEDS), "control_after_generate": "fixed", "steps": 4, "cfg": 1.1, "scheduler": "simple"}
        self.add(name, kind, [x, 0], **wires | values | inputs)
        self.show(name, x)

    def miniature(self):
        """A sampler's inputs for a model that has live previews, which the toy has not."""
        self.add("load", "CFGMPMiniature", [0, 360])
        self.add("prompt", "CLIPTextEncode", [0, 560], clip=["load", 1], text="two red circles")
        self.add("empty", "CLIPTextEncode", [0, 820], clip=["load", 1], text="")
        self.set("size", width=128, height=128)
        return {"model": ["load", 0], "positive": ["prompt", 0], "negative": ["empty", 0]}

    def show(self, name, x):
        self.add(f"{name} output", "PreviewAny", [x, 800], source=[name, 0])

    def says(self, name, words):
        return self.app.says(self.ids[name], words)

    def select(self, *names):
        ids = [self.ids[name] for name in names]
        self.app.page.evaluate("ids => app.canvas.selectItems(ids.map(id => app.graph.getNodeById(id)))", ids)

    def was_cached(self, name, entry):
        return self.ids[name] in dict(entry["status"]["messages"])["execution_cached"]["nodes"]
