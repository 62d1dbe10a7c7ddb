"""Draw the same prompts with KSampler and with the pack, through a real server's queue, and judge every picture."""

import tempfile
from pathlib import Path

from . import HERE, ROOT
from .evaluate import arms, drawing, graphs, prompts, workflow
from .evaluate.client import Client
from .evaluate.miniature import Miniature
from .evaluate.scores import score
from .evaluate.study import Study, complete
from .serving import serve

ARMS, HIGHER_CFG, PROMPTS = ("higher", "fast", "lean", "scouted"), 2.5, 96


def main() -> None:
    graph = graphs.read(HERE / "miniature.json")
    judge = Miniature(model := graph["1"]["inputs"]["name"])
    print("Starting ComfyUI", flush=True)
    with tempfile.TemporaryDirectory() as folder, serve(Path(folder)) as server:
        client = Client(server.url)
        found = workflow.find(graph, client.get("/object_info"))
        chosen = arms.choose(found, ARMS, [HIGHER_CFG])
        study = Study(found, chosen, prompts.first(judge.prompts(), PROMPTS), 1, judge, Path(folder, "pictures"))
        complete(study, client)
        (target := ROOT / "output" / "demo.png").parent.mkdir(exist_ok=True)
        drawing.sheet(score(study), f"{model}, a small test model").savefig(target)
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
