"""Train a miniature: a flow model with true CFG, or a guidance-distilled student of mini_sd3."""

import argparse
from collections.abc import Callable, Iterator
from types import ModuleType

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from . import WEIGHTS, codec, digits, miniatures, networks, prompts, shapes

BATCH = 64
Lesson = tuple[tuple[Tensor, ...], Tensor]  # a network's inputs and its target


def examples(subject: ModuleType) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
    """Endless batches of noisy latents, their sigmas, flow targets and prompts."""
    parts = [(codec.encode(images), ids) for images, ids in (subject.scenes(BATCH) for _ in range(800))]
    latents, ids = (torch.cat(part) for part in zip(*parts, strict=True))
    while True:
        pick, uniform = torch.randint(len(latents), (BATCH,)), torch.rand(BATCH)
        sigma = (2 * uniform / (1 + uniform)).clamp_min(1e-3)
        target = torch.randn_like(latents[pick]) - latents[pick]
        yield latents[pick] + sigma[:, None, None, None] * target, sigma, target, ids[pick]


def flow_lessons(subject: ModuleType = shapes, miscaptioned: float = 0.0) -> Iterator[Lesson]:
    """A share of the scenes can carry another scene's prompt, which weakens the conditional branch."""
    for x, sigma, target, ids in examples(subject):
        ids = torch.where(torch.rand(BATCH, 1) < miscaptioned, ids.roll(1, 0), ids)
        yield (x, sigma, *prompts.encode(ids * (torch.rand(BATCH, 1) > 0.15))), target


def distilled_lessons() -> Iterator[Lesson]:
    """The teacher's CFG output for guidance in [0, 6]. Each answer is taught three times, at fresh guidance."""
    frozen, source = miniatures.load("mini_sd3"), examples(shapes)
    while True:
        pool = []
        for _, (x, sigma, _, ids) in zip(range(50), source, strict=False):
            pool.append((x, sigma, ids, *(frozen(x, sigma, *prompts.encode(p)) for p in (ids, ids * 0))))
        for x, sigma, ids, cond, uncond in pool * 3:
            guidance = 6 * torch.rand(BATCH)
            yield (x, sigma, *prompts.encode(ids), guidance), torch.lerp(uncond, cond, guidance[:, None, None, None])


def teacher() -> nn.Module:
    return miniatures.load("mini_sd3").requires_grad_()


# Each miniature's starting weights, lessons and learning rate.
RECIPES: dict[str, tuple[Callable[[], nn.Module], Callable[[], Iterator[Lesson]], float]] = {
    "mini_sd3": (miniatures.ARCHITECTURES["mini_sd3"], flow_lessons, 3e-3),
    "mini_sd3_loose": (teacher, lambda: flow_lessons(miscaptioned=0.4), 1e-3),
    "mini_digits": (miniatures.ARCHITECTURES["mini_digits"], lambda: flow_lessons(digits), 3e-3),
    "mini_sd3_distilled": (lambda: networks.DistilledSD3(teacher()), distilled_lessons, 1e-3),
    "mini_flux": (miniatures.ARCHITECTURES["mini_flux"], distilled_lessons, 3e-3),
}


def optimise(model: nn.Module, lessons: Iterator[Lesson], steps: int, rate: float) -> None:
    """Muon for the blocks' matrices and AdamW for the rest, with a linear cool-down."""
    matrices = {p for name, p in model.named_parameters() if "blocks" in name and p.ndim == 2}
    optimisers = [
        torch.optim.Muon([p for p in model.parameters() if p in matrices], rate, 0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([p for p in model.parameters() if p not in matrices], rate, (0.9, 0.98), fused=True),
    ]
    forward = torch.compile(model)
    for step, (inputs, target) in zip(range(steps), lessons, strict=False):
        with torch.autocast("cpu", torch.bfloat16):
            loss = (forward(*inputs) - target).square().mean()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 100, 1, 1.5 * (1 - step / steps))
            optimiser.step()
            optimiser.zero_grad()
        if step % 50 == 0 or step == steps - 1:
            print(f"step {step}: loss {loss.item():.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    torch.manual_seed(0)
    start, lessons, rate = RECIPES[args.name]
    optimise(model := start(), lessons(), args.steps, rate)
    weights = {name: value.half().contiguous() for name, value in model.state_dict().items()}
    save_file(weights, WEIGHTS / f"{args.name}.safetensors")


if __name__ == "__main__":
    main()
