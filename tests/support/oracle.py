"""Expected results that owe nothing to the host adapter.

The oracle puts one projection line at the top of the host sampler's own loop. Its branches come from a closed form or
from one stock joint call. For `exact` it applies G straight from its formula. For `fast` it borrows the maths, which
has tests of its own, so there it checks placement, branches and masks.
"""

import ast
import inspect
import math
from functools import cache

import comfy.model_sampling
import comfy.samplers
import torch
from comfy.extra_samplers import uni_pc
from comfy.k_diffusion import sampling as k_diffusion

from sampling.fast import Fast
from sampling.operators import Branch, Step
from sampling.settings import Settings
from testbed import toy

from .graphs import NEGATIVE, POSITIVE

SETTINGS = {"exact": {"mode": "exact", "iterations": 2, "anderson": False}, "fast": {"mode": "fast"}}


def joint(guider, x, sigma, options):
    conds = [guider.conds["positive"], guider.conds["negative"]]
    return comfy.samplers.calc_cond_batch(guider.inner_model, conds, x, sigma, options)


def closed_form(cond=POSITIVE, uncond=NEGATIVE, uncond_velocity=toy.velocity):
    def branches(guider, x, sigma, options):
        level = sigma.reshape(-1, *[1] * (x.ndim - 1))
        return x - level * toy.velocity(x, level, cond), x - level * uncond_velocity(x, level, uncond)

    return branches


@cache
def instrumented_k_diffusion():
    tree = ast.parse(inspect.getsource(k_diffusion))
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        state = "x_next" if "x_next = x\n" in ast.unparse(function) else "x"
        for loop in function.body:
            if isinstance(loop, ast.For) and ast.unparse(loop.iter).startswith("trange"):
                loop.body[:0] = ast.parse(f"{state} = model.project({state}, sigmas[i], extra_args)").body
    namespace = dict(vars(k_diffusion))
    exec(compile(tree, "k_diffusion", "exec"), namespace)
    return namespace


def instrumented_uni_pc(oracle, extra_args):
    """The predicted and the corrected state move together."""

    def move(x, t):
        scale = (1 + t[0] ** 2) ** 0.5
        return oracle.project(x * scale, t[0], extra_args) / scale - x

    source = inspect.getsource(uni_pc)
    for line, before in {
        "model_prev_list = [self.model_fn(x, vec_t)]": "x = x + move(x, vec_t)",
        "model_t = self.model_fn(x_t, t)": "moved = move(x_t, t); x_t = x_t + moved; x_t_ = x_t_ + moved",
    }.items():
        source = source.replace(line, f"{before}; {line}")
    namespace = {"move": move}
    exec(source, namespace)
    return namespace


class Oracle:
    """Stands where the sampler expects its model, and is the `Model` of the current step."""

    def __init__(self, model, sigmas, mode, branches, covered, skip, switch, limit):
        self.model, self.inner_model, self.sigmas = model, model.inner_model, sigmas.tolist()
        self.mode, self.branches, self.covered, self.skip, self.switch = mode, branches, covered, skip, switch
        self.limit = limit
        self.sampling = model.inner_model.inner_model.model_sampling
        self.index, self.done, self.fast, self.ready = -1, [], Fast(Settings()), None

    def __call__(self, x, sigma, **arguments):
        ready, self.ready = self.ready, None
        return self.model(x, sigma, **arguments) if ready is None else ready

    def project(self, x, sigma, arguments):
        self.index += 1
        now, following = self.sigmas[self.index : self.index + 2]
        if now <= max(following, self.sampling.percent_to_sigma(0.667)) or self.index in self.skip:
            return x
        self.sigma, self.arguments, self.mask = sigma * x.new_ones(len(x)), arguments, arguments["denoise_mask"]
        if reshape := arguments["model_options"].get("denoise_mask_function"):
            self.mask = reshape(self.sigma, self.mask, {"model": self.inner_model, "sigmas": self.model.sigmas})
        flow = isinstance(self.sampling, comfy.model_sampling.CONST)
        s, s_now, s_next = (value if flow else value / (1 + value) for value in (float(sigma), now, following))
        k, a = float(sigma) / s, (s_now - s_next) / 2
        if self.mode == "fast":
            restart = self.index - 1 not in self.done or self.index == self.switch
            probe = restart or len(self.done) in (3, 15)
            move, self.ready, _ = self.fast(Step(s, k, a, Branch.UNCOND, probe, restart, self.limit), self, x)
            self.done.append(self.index)
            return x + move
        for _ in range(2):
            y = x + self.confine(a / s * (x - k * self.denoise(Branch.UNCOND, x)))
            x = y - self.confine(a / s * (y - k * self.denoise(Branch.COND, y)))
        return x

    def denoise(self, branch, z):
        mask, image = 1 if self.mask is None else self.mask, self.model.latent_image
        z = z * mask + self.sampling.noise_scaling(self.sigma, self.model.noise, image) * (1 - mask)
        both = self.branches(self.inner_model, z, self.sigma, self.arguments["model_options"])
        return both[branch is Branch.UNCOND] * mask + image * (1 - mask)

    def guide(self, z):
        return self.model(z, self.sigma, **self.arguments)

    def guide_and_denoise(self, branch, z):
        return self.guide(z), self.denoise(branch, z)

    def confine(self, move):
        return move.mul_(self.covered).mul_(1 if self.mask is None else self.mask > 0)


def expected(graph, mode, branches=joint, covered=1, skip=(), switch=None, limit=math.inf):
    base = comfy.samplers.sampler_object(graph.sampler_name)
    name = base.sampler_function.__name__

    def sample(model, x, sigmas, extra_args, **rest):
        oracle = Oracle(model, sigmas, mode, branches, covered, skip, switch, limit)
        namespace = instrumented_uni_pc(oracle, extra_args) if "unipc" in name else instrumented_k_diffusion()
        return namespace[name](oracle, x, sigmas, extra_args=extra_args, **rest)

    return graph.custom(comfy.samplers.KSAMPLER(sample, inpaint_options=base.inpaint_options))


def off(result, wanted, stock):
    """The error in units of the projection's own effect, so that 1 is as wrong as not projecting."""
    effect = (wanted - stock).norm()
    assert effect > 1e-4 * stock.norm()
    return float((result - wanted).norm() / effect)


def assert_projects(graph, mode, settings=None, **reference):
    result = graph.projected(**SETTINGS[mode], **settings or {})
    assert off(result, expected(graph, mode, **reference), graph.stock()) < 0.01
    return result


def haunt(monkeypatch, run_module):
    """Make the pack's runs ghost runs: every call of the projection is made, and its result is thrown away."""
    real = run_module.projector

    def ghost(settings):
        project = real(settings)

        def step_in_place(step, model, x):
            guide, both = model.guide, model.guide_and_denoise
            model.guide, model.guide_and_denoise = lambda z: guide(x), lambda branch, z: both(branch, x)
            move, guided, outcome = project(step, model, x)
            return torch.zeros_like(move), guided, outcome

        return step_in_place

    monkeypatch.setattr(run_module, "projector", ghost)
