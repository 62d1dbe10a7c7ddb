"""All that the pack knows of others by name, because their behaviour does not show it in time."""

from typing import NamedTuple


class Patch(NamedTuple):
    """What a patch does with the model's calls."""

    remembers: bool = False  # it answers later calls from earlier ones, so it must not see the projection's own
    hides_calls: bool = False  # it answers from inside the network, where calls cannot be counted
    pairs_branches: bool = False  # it needs the positive and the negative in one batch at every step


STEP_CACHE = Patch(remembers=True, hides_calls=True)

# By a part of the qualified name of a patch's function or class, in lower case and without underscores. Any other patch
# acts on every call. If it is then seen to answer one without the network, it is treated as a cache from there on.
PATCHES = {
    "easycache": Patch(remembers=True),  # ComfyUI's own three
    "lazycache": Patch(remembers=True),
    "fluxkvcache": Patch(remembers=True),
    "kvattninput": Patch(remembers=True, pairs_branches=True),  # FluxKVCache's other half
    "teacache": STEP_CACHE,  # also in KJNodes
    "magcache": STEP_CACHE,
    "fbcache": STEP_CACHE,  # WaveSpeed
    "firstblockcache": STEP_CACHE,
    "deepcache": STEP_CACHE,
    "cachedit": STEP_CACHE,
}

# Guiders' attributes. Any other guider's `cfg` is read, and where that is of no use, its mix shows its cfg.
BRANCH_SCALES = ("cfg1", "cfg2")  # DualCFGGuider, which leaves `cfg` at 1
STREAM_SCALES = {"video": "video_cfg", "audio": "audio_cfg"}  # LTXVDualCFGGuider, whose `cfg` is the higher one
NEGATIVES = ("empty_negative_prompt", "negative", "xt_negative", "middle")  # guiders' conds, least conditional first

JUMPING_MODELS = ("meanflow", "flow_map")  # keys of unet_config
NOT_DENOISERS = {  # sampling types that noise their latent like any other
    "IMG_TO_IMG": "maps one image to another and does not denoise",
    "V_PREDICTION_DDPM": "reads its latent on another scale than the sampler writes it",
    "LCM": "jumps to a sample and predicts no velocity",
}
