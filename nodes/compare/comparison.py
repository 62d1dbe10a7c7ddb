"""What both Compare nodes do once they have their guiders, sampler and sigmas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ...sampling.settings import Mode, Settings
from ..drawing.images import as_batch, previews, tile
from ..status.delivery import Status
from ..trials import latents, pictures
from ..trials.progress import Progress
from ..trials.stages import Stage
from . import checks, values
from .column import Columns
from .figures import describe
from .plot import plot
from .scales import scale_name, with_scale
from .sheet import row_labels, sheet, tile_side
from .trial import fill


def at_scale(stages: Sequence[Stage], settings: Settings, value: float) -> list[Stage]:
    return [replace(s, guider=with_scale(s.guider, scale_name(s.guider, settings), value)) for s in stages]


def compare(
    stages: Sequence[Stage],
    sampling: str,
    settings: Settings,
    status: Status,
    *,
    latent_image: latents.Latent,
    vae: Any,
    seed: int,
    seeds: int,
    cfg_values: str = "",
    also_lean: bool = False,
    also_exact: bool = False,
) -> io.NodeOutput:
    """`sampling` names the steps and the sampler for the sheet. The arguments after `status` are the node's inputs."""
    scales, batch = values.parse(cfg_values), latents.batch_size(latent_image)
    checks.check_size(seeds, batch, len(scales) or 1)
    if scales:
        checks.check_cfg_can_be_set(stages)
    variants = [at_scale(stages, settings, value) for value in scales] or [list(stages)]
    latent = latents.fitted(latent_image, stages[0].guider.model_patcher)
    checks.check_pictures(vae, latent)
    checks.check_projected(variants, scales, latent, settings)

    extra = {mode for mode, wanted in ((Mode.LEAN, also_lean), (Mode.EXACT, also_exact)) if wanted}
    tables, seed_list = [Columns(settings, extra) for _ in variants], latents.seeds_from(seed, seeds)
    runs, steps = len(tables) * len(tables[0].all) * seeds, sum(stage.steps for stage in stages)
    progress, side = Progress(runs, steps), tile_side(runs * batch)
    sheets, plots, texts, outcomes = [], [], [], []
    for columns, variant in zip(tables, variants, strict=True):
        fill(columns, variant, latent, seed_list, progress)
        for column in columns.all:  # after the sampling, since the VAE may push the model off the device
            column.tiles = [tile(each, side) for samples in column.samples for each in pictures.decoded(vae, samples)]
        figures = describe(columns, variant, sampling)
        sheets.append(sheet(columns, figures, row_labels(seed_list, batch)))
        plots.append(plot(columns, figures, steps))
        texts.append(figures.text(columns))
        outcomes += figures.notes
        for column in columns.all:
            column.tiles.clear()

    results = [latents.batched(latent, [s for table in tables for s in table.all[i].samples]) for i in range(4)]
    shown = previews([*sheets, *plots]).as_dict() | status.tell("\n".join(outcomes))
    return io.NodeOutput(as_batch(sheets), as_batch(plots), *results, "\n\n".join(texts), ui=shown)
