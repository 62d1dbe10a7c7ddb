from typing import Any

from comfy_api.latest import io

from ...sampling import scout
from .. import stock_inputs
from ..drawing.images import previews
from ..status.delivery import Status
from ..trials import latents
from ..trials.progress import Progress
from .candidate import attempt, rough_stage
from .ranking import Ranking
from .sheet import sheet

MOST = 64


class CFGMPSeedScout(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        candidates = f"How many seeds to try, 1 to {MOST}, counting up from seed. Each takes {scout.TAKEN} rough steps."
        keep = "How many of the best seeds to pass on, from 1 to candidates. The sampler runs once for each."
        return io.Schema(
            node_id="CFGMPSeedScout",
            display_name="CFG-MP Seed Scout",
            category="model/sampling/CFG-MP",
            description="Tries several seeds for a few rough steps, shows them, and passes on those whose prediction "
            "gap has closed most.",
            search_aliases=["cfgmp", "cfg mp", "seed search", "best seed", "seed preview", "re-roll"],
            inputs=[
                stock_inputs.model(),
                *stock_inputs.prompts(),
                stock_inputs.latent_image("The latent that the sampler gets too. Another size has other noise."),
                stock_inputs.seed("seed", "The first seed to try."),
                stock_inputs.cfg("The cfg that you will sample with. 1 for Flux-dev."),
                io.Int.Input("candidates", default=4, min=1, max=MOST, tooltip=candidates),
                io.Int.Input("keep", default=1, min=1, max=MOST, tooltip=keep),
            ],
            outputs=[
                io.Int.Output(
                    "seeds", "seeds", "The kept seeds, best first, for a sampler or RandomNoise.", is_output_list=True
                ),
                io.String.Output("ranking", "ranking", "Every candidate with its rank and score, as text."),
            ],
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        model: Any,
        positive: Any,
        negative: Any,
        latent_image: Any,
        seed: int,
        cfg: float,
        candidates: int,
        keep: int,
    ) -> io.NodeOutput:
        if not 1 <= candidates <= MOST:
            raise ValueError(f"CFG-MP Seed Scout: candidates is {candidates}. Set it between 1 and {MOST}.")
        if not 1 <= keep <= candidates:
            raise ValueError(f"CFG-MP Seed Scout: keep is {keep}. Set it between 1 and candidates, now {candidates}.")
        stage, latent = rough_stage(model, positive, negative, cfg), latents.fitted(latent_image, model)
        progress = Progress(candidates, stage.steps)
        tried = [attempt(stage, latent, each, progress) for each in latents.seeds_from(seed, candidates)]
        ranking = Ranking(tried, keep)
        told = Status(cls.hidden).tell("\n".join(ranking.notes()))
        return io.NodeOutput(ranking.kept, ranking.text(), ui=previews([sheet(ranking)]).as_dict() | told)
