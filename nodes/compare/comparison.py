"""What both Compare nodes do once they have their guiders, samplers and sigmas."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ...sampling.settings import Settings
from ..drawing.images import as_batch, previews
from ..status.delivery import Status
from ..trials import latents
from ..trials.progress import Progress
from ..trials.stages import Stage, warm_up
from . import checks, figures, scales
from .columns import Columns, Trial
from .plot import plot
from .sheet import sheet
from .trial import Row


def compare(
    given: Trial,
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
    values, batch = scales.parse(cfg_values), latents.batch_size(latent_image)
    checks.check_size(seeds, batch, len(values) or 1)
    if values:
        checks.check_cfg_can_be_set(given.ours)
    trials = [Trial(at(value, given.plain, settings), at(value, given.ours, settings)) for value in values]
    trials = trials or [given]
    latent = latents.fitted(latent_image, given.ours[0].guider.model_patcher)
    checks.check_projected(trials, values, latent, settings)
    checks.check_pictures(vae, latent)
    if values:
        checks.check_cfg_is_obeyed(given.ours, latent, settings)

    columns = Columns(settings, also_lean, also_exact)
    sample_all(columns, trials, values, latent, latents.seeds_from(seed, seeds))

    blocks = figures.blocks(columns, trials, batch)
    notes = figures.scale_notes(columns, trials, bool(values)) + figures.exact_notes(columns, blocks)
    head, outcomes = [figures.settings_line(sampling, settings), *notes], [*figures.outcomes(columns, trials)]
    drawn = sheet(head, blocks, vae)  # only now, since the VAE may push the model off the device
    rows = [results for trial in trials for results in trial.by_seed.values()]
    return io.NodeOutput(
        as_batch([drawn]),
        as_batch([plot(columns, trial) for trial in trials]),
        *(latents.batched(latent, [results[column].samples for results in rows]) for column in columns.all[:4]),
        "\n".join([*head, *outcomes, *figures.listing(blocks)]),
        ui=previews([drawn], "jpg").as_dict() | status.tell("\n".join([*outcomes, *notes])),
    )


def at(value: float, stages: Sequence[Stage], settings: Settings) -> list[Stage]:
    return [replace(stage, guider=scales.with_value(stage.guider, settings, value)) for stage in stages]


def sample_all(
    columns: Columns, trials: Sequence[Trial], values: Sequence[float], latent: latents.Latent, seeds: Sequence[int]
) -> None:
    """Seed by seed, so that a device which slows as it warms slows every column alike."""
    steps = max(sum(stage.steps for stage in stages) for stages in (trials[0].plain, trials[0].ours))
    progress = Progress(len(seeds) * len(trials) * len(columns.all), steps)
    warm_up(trials[0].ours, latent)
    for seed in seeds:
        for done, trial in enumerate(trials, 1):
            trial.by_seed[seed] = Row(columns, trial, latent, seed, progress).results()
            checks.check_values_differ(trials[:done], values, columns.plain, seed)
