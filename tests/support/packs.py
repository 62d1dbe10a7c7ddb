"""Stand-ins that behave as popular node packs do, in the ways that matter to a sampler."""

import comfy.samplers
import torch
from comfy.model_patcher import set_model_options_post_cfg_function
from comfy.patcher_extension import WrappersMP
from comfy.samplers import KSAMPLER, CFGGuider, sampling_function

from testbed import toy
from testbed.inprocess import call, node_classes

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


class HiddenCfg(CFGGuider):
    """It guides at 3, which none of its attributes tells."""

    def predict_noise(self, x, timestep, model_options, seed):
        return sampling_function(
            self.inner_model, x, timestep, *map(self.conds.get, reversed(CONDS)), 3.0, model_options
        )


class StreamCfg(CFGGuider):
    """Like LTXVDualCFGGuider, in hosts that lack it: a scale for the video and another for the audio."""

    def predict_noise(self, x, timestep, model_options, seed):
        video = self.conds["positive"][0]["model_conds"]["latent_shapes"].cond[0][1:].numel()
        scales = torch.where(torch.arange(x.shape[-1], device=x.device) < video, self.video_cfg, self.audio_cfg)
        mixing = {"sampler_cfg_function": lambda args: torch.lerp(args["uncond"], args["cond"], scales)}
        return super().predict_noise(x, timestep, model_options | mixing | {"disable_cfg1_optimization": True}, seed)


def stream_guider(video, audio, conds):
    def make(model):
        if "LTXVDualCFGGuider" in node_classes():
            return call("LTXVDualCFGGuider", model=model, **conds, video_cfg=video, audio_cfg=audio)
        guider = guider_of(StreamCfg, max(video, audio), conds)(model)
        guider.video_cfg, guider.audio_cfg = video, audio
        return guider

    return make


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
    """A function wrapper that answers every other call from the one before."""
    seen = {}

    def reuse(apply_model, args):
        key = tuple(args["cond_or_uncond"])
        if key in seen:
            return args["input"] + seen.pop(key)
        output = apply_model(args["input"], args["timestep"], **args["c"])
        seen[key] = output - args["input"]
        return output

    patched = model.clone()
    patched.set_model_unet_function_wrapper(reuse)
    return patched


def with_teacache(model, wrap=lambda function: function):
    """Like TeaCache and MagCache: a function wrapper under which the network answers every other call from memory."""
    seen = {}

    def from_memory(executor, x, timestep, context, options):
        if (key := tuple(options["cond_or_uncond"])) in seen:
            return seen.pop(key)
        return seen.setdefault(key, executor(x, timestep, context, options))

    def teacache_wrapper(apply_model, args):
        options = args["c"]["transformer_options"] | {"wrappers": {WrappersMP.DIFFUSION_MODEL: {None: [from_memory]}}}
        return apply_model(args["input"], args["timestep"], **args["c"] | {"transformer_options": options})

    patched = model.clone()
    patched.set_model_unet_function_wrapper(wrap(teacache_wrapper))
    return patched


def with_momentum(model, kind):
    """Like sd-perturbed-attention's MomentumGuidance: its state lives in the options that it is called with."""

    def ahead(options, value):
        last, options["momentum"] = options.get("momentum", value), value
        return value + (value - last) / 2

    def around_batch(executor, *args):
        cond, uncond = executor(*args)
        return [ahead(args[-1], cond), uncond]

    patched = model.clone()
    if kind == "post cfg":
        patched.set_model_sampler_post_cfg_function(lambda args: ahead(args["model_options"], args["denoised"]))
    else:
        patched.add_wrapper(WrappersMP.CALC_COND_BATCH, around_batch)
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


def listening(model, x, sigmas, extra_args, callback, disable, cfg_pp=False):
    """Like the OCS Sampler: Euler, with a hook that takes the negative at each call whether or not it is needed."""
    heard = {}
    for s, following in zip(sigmas, sigmas[1:], strict=False):
        options = set_model_options_post_cfg_function(
            extra_args["model_options"].copy(), lambda args: heard.update(args) or args["denoised"], True
        )
        denoised = model(x, s.expand(len(x)), **extra_args | {"model_options": options})
        assert heard["uncond_denoised"].shape == x.shape
        if cfg_pp:
            x = (1 - following) * denoised + following * (x - (1 - s) * heard["uncond_denoised"]) / s
        else:
            x = torch.lerp(denoised, x, following / s)
    return x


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
