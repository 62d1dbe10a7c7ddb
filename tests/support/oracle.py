"""Expected results, written from the formulas in docs/method.md. None of the pack's code is imported.

`expected`, for exact and fast, runs a stock sampler on a denoiser that computes the changed prediction. `by_the_paper`
needs no such prediction: it moves the latent and takes Euler steps. The branches come from a closed form or from stock
joint calls.
"""

import math
from itertools import pairwise

import comfy.model_sampling
import comfy.samplers
import torch

from testbed import toy
from testbed.inprocess import pack_module

from .graphs import NEGATIVE, POSITIVE

BUDGET = 5.0  # the toy and the random networks have far wider gaps than a trained model
SETTINGS = {"exact": {"mode": "exact", "iterations": 2, "anderson": False}, "fast": {}, "lean": {"mode": "lean"}}
PAPER = SETTINGS["exact"] | {"safeguard": False}


def settings(mode, **others):
    return SETTINGS[mode] | {"safeguard_budget": BUDGET} | others


def joint(guider, x, sigma, options):
    conds = [guider.conds["positive"], guider.conds["negative"]]
    return comfy.samplers.calc_cond_batch(guider.inner_model, conds, x, sigma, options)


def closed_form(cond=POSITIVE, uncond=NEGATIVE, uncond_velocity=toy.velocity):
    def branches(guider, x, sigma, options):
        level = sigma.reshape(-1, *[1] * (x.ndim - 1))
        return x - level * toy.velocity(x, level, cond), x - level * uncond_velocity(x, level, uncond)

    return branches


class Oracle:
    """Stands where the sampler expects its guider."""

    def __init__(self, guider, sigmas, mask, mode, branches=joint, covered=1, skip=(), switch=None, **rest):
        self.guider, self.sigmas, self.mask, self.mode, self.branches = guider, sigmas, mask, mode, branches
        self.covered, self.skip, self.switch = covered, skip, switch
        self.budget, self.g, self.cfg_pp = rest.get("budget", BUDGET), rest.get("guidance", 1), rest.get("cfg_pp")
        self.cfg, self.history = rest.get("cfg", lambda step: guider.cfg), []
        self.streams, self.added = rest.get("streams"), None

    def __getattr__(self, name):
        return getattr(self.guider, name)

    def total(self, tensor):
        """Over each batch item, or over each of its streams, at the tensor's own shape."""
        parts = tensor.flatten(1).split(self.streams or tensor[0].numel(), dim=1)
        return torch.cat([part.sum(dim=1, keepdim=True).expand_as(part) for part in parts], dim=1).view_as(tensor)

    def level(self, sigma):
        flow = isinstance(self.inner_model.model_sampling, comfy.model_sampling.CONST)
        return sigma if flow else sigma / (1 + sigma)

    def __call__(self, x, sigma, model_options, seed):
        now, sigmas = float(sigma[0]), self.sigmas.tolist()
        i = min(sum(later > now * (1 - 1e-5) for later in sigmas[1:]), len(sigmas) - 2)
        projected = sigmas[i] > self.inner_model.model_sampling.percent_to_sigma(0.667) and sigmas[i + 1] > 0

        def mixed(cond, uncond):
            options = model_options | {"sampler_calc_cond_batch_function": lambda args: [cond, uncond]}
            conds = self.conds.get("negative"), self.conds["positive"]
            return comfy.samplers.sampling_function(self.inner_model, x, sigma, *conds, self.cfg(i), options)

        if i in self.skip or not projected:
            return self.guider(x, sigma, model_options, seed)
        s, h, k = self.level(sigmas[i]), self.level(sigmas[i]) - self.level(sigmas[i + 1]), now / self.level(now)
        free, mask = self.covered, self.mask
        if mask is not None:
            if reshape := model_options.get("denoise_mask_function"):
                mask = reshape(sigma, mask, {"model": self.guider, "sigmas": self.sigmas})
            free = free * (mask > 0)

        def velocities(z):
            return [(each - x / k - z) / s for each in self.branches(self.guider, x + k * z, sigma, model_options)]

        def added(q, w):
            w = w * (1 - s + h) * s / h if self.cfg_pp else w
            most = (1 if self.mode == "exact" else 2) / self.g
            return (self.budget / q + 1 / self.g - w).clamp(0, most).nan_to_num(0) * (1 - h / s)

        def reach(q):
            return (0.4 * q * s * (1 - s)).clamp(max=h / 2)

        def gap_and_q(v_c, v_u):
            return free * (v_c - v_u), (self.total(free * (v_c - v_u) ** 2) / self.total(free * v_c**2)).sqrt()

        z = y = 0 * x
        planned, level = 0, self.level(now)
        if self.mode == "exact":
            _, q = gap_and_q(*velocities(z))
            planned = added(q, self.cfg(i))
            for _ in range(2):
                v_u = free * velocities(z)[1]
                z = y = z + planned * h / 2 * free * (velocities(z - reach(q) * v_u)[0] - v_u)
            move = z
        elif history := [] if i == self.switch else self.history:
            (level_0, q_0, uncond_0, _), (level_1, q_1, uncond_1, gap) = history[-2:][0], history[-1]
            trend = min(max((level - level_1) / (level_1 - level_0), 0), 1) if level_0 > level_1 * 1.00001 else 0
            q, uncond = q_1 * (q_1 / q_0) ** trend, uncond_1 + trend * (uncond_1 - uncond_0)
            b = added(q, self.cfg(i)) * (self.added > 0)
            z = 0.9 * b * h * free * gap
            y = z - reach(q) * b / (self.cfg(i) + b) * free * (uncond - x / k - z) / s
        v_c, v_u = velocities(y)[0], velocities(z)[1]
        gap, found = gap_and_q(v_c, v_u)
        if self.mode != "exact":
            q = found
            earlier = history[:-1] if history and math.isclose(history[-1][0], level, rel_tol=1e-5) else history
            self.history, move = [*earlier, (level, q, x / k + z + s * free * v_u, gap)], 0
        cond, uncond = x / k + s * v_c, x / k + s * v_u
        guided = mixed(cond, uncond)
        w = 1 + self.total((guided - cond) / s * gap) / self.total(gap**2)
        self.added = added(q, w.nan_to_num(1))
        shift = s * (move / h + (self.added - planned) * gap)
        if self.cfg_pp:
            mixed(cond + shift, uncond + shift)  # the sampler's hook keeps what it sees last
        return guided + shift


def expected(graph, mode, **reference):
    base = graph.base_sampler()

    def sample(model, x, sigmas, extra_args, **rest):
        model.inner_model = Oracle(model.inner_model, sigmas.clone(), extra_args["denoise_mask"], mode, **reference)
        return base.sampler_function(model, x, sigmas, extra_args=extra_args, **rest, **base.extra_options)

    return graph.custom(comfy.samplers.KSAMPLER(sample, inpaint_options=base.inpaint_options))


def by_the_paper(graph, branches=joint, skip=()):
    """Algorithm 1 with K = 2 on a flow model. Each step is the graph's own sampler, which must have no memory."""

    def sample(model, x, sigmas, extra_args, **rest):
        def denoised(z, branch):
            return branches(model.inner_model, z, s.expand(len(z)), extra_args["model_options"])[branch]

        for i, (s, following) in enumerate(pairwise(sigmas)):
            for _ in range(2 * bool(s > max(0.6, following) and i not in skip)):
                y = x + (s - following) / 2 / s * (x - denoised(x, 1))
                x = y - (s - following) / 2 / s * (y - denoised(y, 0))
            x = graph.base_sampler().sampler_function(model, x, sigmas[i : i + 2], dict(extra_args), disable=True)
        return x

    return graph.custom(comfy.samplers.KSAMPLER(sample))


def off(result, wanted, stock):
    """The error in units of the projection's own effect, so that 1 is as wrong as not projecting."""
    effect = (wanted - stock).norm()
    assert effect > 1e-4 * stock.norm()
    return float((result - wanted).norm() / effect)


def assert_projects(graph, mode, inputs=None, **reference):
    result = graph.projected(**settings(mode, safeguard_budget=reference.get("budget", BUDGET), **inputs or {}))
    assert off(result, expected(graph, mode, **reference), graph.stock()) < 0.01
    return result


def assert_unnoticed(graph, monkeypatch):
    """A ghost run: exact makes all its calls and throws the move away. If it is not stock, they disturbed something."""
    module = pack_module("sampling.exact")
    with monkeypatch.context() as ghost:
        ghost.setattr(module, "cfg_mp", lambda *args, real=module.cfg_mp: 0 * real(*args))
        assert torch.equal(graph.through("apply", **PAPER), graph.stock())
