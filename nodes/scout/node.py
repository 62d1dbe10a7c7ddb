from collections.abc import Sequence
from typing import Any

from comfy_api.latest import io

from ..status.delivery import OUTPUT, Status
from ..trials import latents, pictures
from . import interface, metadata, picks, sheet
from .candidate import attempts
from .ranking import Ranking
from .request import Request

SHEETS = "cfg_mp_sheets"  # in the node's `ui`


class CFGMPSeedScout(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CFGMPSeedScout",
            display_name="CFG-MP Seed Scout",
            category="model/sampling/CFG-MP",
            description="Runs the first steps of several seeds and shows them. Passes on the ones that you click, or "
            "else those that rank best.",
            search_aliases=["cfgmp", "cfg mp", "seed search", "best seed", "seed preview", "re-roll", "pick seed"],
            inputs=[*interface.required(), *interface.optional()],
            outputs=interface.outputs(),
            hidden=[io.Hidden.unique_id, io.Hidden.prompt, io.Hidden.extra_pnginfo],
            is_input_list=True,  # to see a list whole, whose items each need their own seed
            is_output_node=True,
        )

    @classmethod
    def execute(cls, picked: Sequence[str] = (), **lists: Sequence[Any]) -> io.NodeOutput:
        runs, status = max(map(len, lists.values())), Status(cls.hidden)
        if seeds := picks.parse(" ".join(picked)):
            seeds = picks.paired(seeds, runs)
            metadata.record(cls.hidden, seeds)
            text = f"Passed on the pick without scouting: {', '.join(map(str, seeds))}. Clear it to scout again."
            return io.NodeOutput(seeds, text, ui=status.tell(text))

        requests = [Request(**item(lists, index)) for index in range(runs)]
        for request in requests:
            request.check(runs)
        rankings, sheets = zip(*map(scouted, requests), strict=True)
        seeds = [seed for ranking in rankings for seed in ranking.kept]
        metadata.record(cls.hidden, seeds)
        told = [text for ranking in rankings for text in status.tell(ranking.status())[OUTPUT]]
        status.show(told[-1], [candidate.report for ranking in rankings for candidate in ranking.candidates])
        text = "\n\n".join(ranking.text() for ranking in rankings)
        return io.NodeOutput(seeds, text, ui={OUTPUT: told, SHEETS: [*sheets]})


def item(lists: dict[str, Sequence[Any]], index: int) -> dict[str, Any]:
    """As ComfyUI pairs them: a shorter list repeats its last."""
    return {name: values[min(index, len(values) - 1)] for name, values in lists.items()}


def scouted(request: Request) -> tuple[Ranking, dict[str, Any]]:
    """The VAE waits until all is sampled, so that it does not push the model out of memory in between."""
    candidates, files, waiting = [], {}, {}
    for candidate, denoised, samples in attempts(request):
        candidates.append(candidate)
        if request.vae is None:
            files[candidate.seed] = sheet.saved(pictures.rough_clips(request.model, denoised))
        else:
            waiting[candidate.seed] = latents.streams(samples)[0][: sheet.ITEMS].clone()
    files |= {seed: sheet.saved(pictures.clips(request.vae, samples)) for seed, samples in waiting.items()}
    ranking = Ranking(candidates, request.keep)
    return ranking, sheet.sheet(ranking, files)
