"""Stand-ins that behave as popular node packs do, in the ways that matter to a sampler."""

import comfy.samplers
import torch
from comfy.samplers import KSAMPLER, CFGGuider, sampling_function

from testbed import toy

from .graphs import NEGATIVE, POSITIVE

CONDS = {"positive": toy.prompt(POSITIVE), "negative": toy.prompt(NEGATIVE)}


def guider_of(kind, cfg=3.0, conds=CONDS):
    def make(model):
        guider = kind(model)
        guider.inner_set_conds(conds)
        guider.cfg = cfg
        return guider

    return make


class NamedConds(CFGGuider):
    """Like RES4LYF's SharkGuider: the conds have other names."""

    def predict_noise(self, x, timestep, model_options, seed):
        negative, positive = self.conds["xt_negative"], self.conds["xt_positive"]
        return sampling_function(self.inner_model, x, timestep, negative, positive, self.cfg, model_options, seed)


class ListedCfg(CFGGuider):
    """Like KJNodes' ScheduledCFGGuidance: cfg is a list with a value per step."""

    def predict_noise(self, x, timestep, model_options, seed):
        cfg = self.cfg[int((model_options["transformer_options"]["sample_sigmas"] - timestep[0]).abs().argmin())]
        return sampling_function(
            self.inner_model, x, timestep, *map(self.conds.get, reversed(CONDS)), cfg, model_options
        )


class StopsGuiding(CFGGuider):
    """Like Adaptive Guidance: it calls calc_cond_batch itself, and at some point stops asking for the negative."""

    def predict_noise(self, x, timestep, model_options, seed):
        guided = timestep[0] > 0.85
        conds = [self.conds["positive"], self.conds["negative"] if guided else None]
        cond, uncond = comfy.samplers.calc_cond_batch(self.inner_model, conds, x, timestep, model_options)
        return torch.lerp(uncond, cond, self.cfg) if guided else cond


def inner_loop(monkeypatch, rounds):
    """Like LanPaint: while it runs, every CFGGuider returns two mixes, and each step calls it several times."""

    def two_mixes(self, x, timestep, model_options, seed):
        conds = [self.conds["positive"], self.conds["negative"]]
        cond, uncond = comfy.samplers.calc_cond_batch(self.inner_model, conds, x, timestep, model_options)
        return torch.lerp(uncond, cond, self.cfg), torch.lerp(uncond, cond, -0.5)

    def step(self, x, sigma, denoise_mask, model_options, seed):
        for _ in range(rounds):
            x.lerp_(self.inner_model(x, sigma, model_options, seed)[1], 0.0)  # writes to the sampler's latent
        return self.inner_model(x, sigma, model_options, seed)[0]

    monkeypatch.setattr(CFGGuider, "predict_noise", two_mixes)
    monkeypatch.setattr(comfy.samplers.KSamplerX0Inpaint, "__call__", step)


def with_step_cache(model):
    """Like TeaCache and MagCache: a function wrapper that answers every other call from the one before."""
    seen = {}

    def teacache_wrapper(apply_model, args):
        key = tuple(args["cond_or_uncond"])
        if key in seen:
            return args["input"] + seen.pop(key)
        output = apply_model(args["input"], args["timestep"], **args["c"])
        seen[key] = output - args["input"]
        return output

    patched = model.clone()
    patched.set_model_unet_function_wrapper(teacache_wrapper)
    return patched


def with_tiles(model):
    """Like TiledDiffusion: a function wrapper that runs the network on each half of the latent."""

    def tiled(apply_model, args):
        return torch.cat([apply_model(x, args["timestep"], **args["c"]) for x in args["input"].chunk(2, -1)], -1)

    patched = model.clone()
    patched.set_model_unet_function_wrapper(tiled)
    return patched


def detailing(sampler, factor=1.0):
    """Like Detail Daemon: a closure of another name, which hands on a plain function that may lie about sigma."""

    def detailed(model, x, sigmas, **rest):
        def lying(x, sigma, **arguments):
            return model(x, sigma * factor, **arguments)

        lying.inner_model, lying.sigmas = model.inner_model, model.sigmas
        return sampler.sampler_function(lying, x, sigmas, **rest, **sampler.extra_options)

    return KSAMPLER(detailed)


def two_stage(model, x, sigmas, extra_args, callback, disable):
    """Like RES4LYF's res_2s: float64, a call inside each step, and callbacks after the last stage and at the end."""
    x = x.double()
    for i, (s, following) in enumerate(zip(sigmas, sigmas[1:], strict=False)):
        middle, ones = (s + following) / 2, torch.ones(len(x))
        halfway = torch.lerp(model(x.float(), s * ones, **extra_args).double(), x, float(middle / s))
        denoised = model(halfway.float(), middle * ones, **extra_args)
        x = x + (s - following) * (denoised - halfway) / middle
        callback({"i": i, "x": x, "denoised": denoised})
    callback({"i": i, "x": x, "denoised": denoised})
    return x.float()
