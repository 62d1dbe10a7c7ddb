"""Find the places in a text-to-image workflow where the prompt, the seed and the guidance go."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from . import Problem, graphs
from .graphs import Catalogue, Graph, Link, declared, is_link, links, named, needed_by

SAMPLERS = ("KSampler", "KSamplerAdvanced", "SamplerCustom", "SamplerCustomAdvanced")
POSITIVES, CFGS, SEEDS = ("positive", "conditioning", "cond1"), ("cfg", "cfg_conds"), ("seed", "noise_seed")
NOT_THE_PROMPT = ("negative", "system")  # in the name of an encoder's text


class Field(NamedTuple):
    node: str
    name: str


class Scale(NamedTuple):
    field: Field
    value: float

    @property
    def word(self) -> str:
        return "guidance" if self.field.name == "guidance" else "cfg"


@dataclass(frozen=True)
class Stage:
    """One sampler node. A run that is split, as over a base model and a refiner, has several."""

    sampler: str
    guider: str  # the node with the model and the prompts, which may be the sampler
    positive: Link
    seed: Field | None
    texts: list[Field]
    scale: Scale | None  # cfg, or else the guidance of a model such as Flux-dev


@dataclass(frozen=True)
class Workflow:
    graph: Graph  # what the picture needs, without the pack's nodes, the prompt and the seed
    stages: list[Stage]
    decoder: str
    catalogue: Catalogue


def find(given: Graph, catalogue: Catalogue, sampler: str | None = None, encoders: Collection[str] = ()) -> Workflow:
    """`sampler` and `encoders` are node ids, for a workflow that has several."""
    if "CFGMPApply" not in catalogue:
        raise Problem("The server does not have CFG-MP. Put the pack in its custom_nodes folder, and restart it.")
    graph = graphs.without_pack(given, catalogue)
    chain = samplers_of_run(graph, sampler)
    decoder = decoder_of(graph, catalogue, chain[-1])
    if missing := [key for key, node in needed_by(graph, decoder).items() if node["class_type"] not in catalogue]:
        raise Problem(f"The server does not have {named(graph, missing)}. Install the pack that it comes from.")
    make_one_picture(graph, catalogue, chain[0])
    stages = [stage(graph, catalogue, node, encoders) for node in chain]
    if stages[0].seed is None:
        raise Problem(f"Found no seed for {named(graph, chain[:1])}. Take its noise from RandomNoise.")
    for each in stages:
        for node, name in each.texts:
            graph[node]["inputs"][name] = ""
        if each.seed:
            graph[each.seed.node]["inputs"][each.seed.name] = 0
    return Workflow(needed_by(graph, decoder), stages, decoder, catalogue)


def source(graph: Graph, node: str, name: str) -> str:
    if not is_link(link := graph[node]["inputs"].get(name)):
        raise Problem(f"Nothing is connected to the input '{name}' of {named(graph, [node])}. Connect it.")
    return link[0]


def field(graph: Graph, node: str, names: Collection[str]) -> Field | None:
    return next((Field(node, name) for name in names if name in graph[node]["inputs"]), None)


def samplers_of_run(graph: Graph, last: str | None) -> list[str]:
    """The samplers that hand their latent straight to one another, in order."""
    before = {key: source(graph, key, "latent_image") for key in graph if graph[key]["class_type"] in SAMPLERS}
    if not before:
        raise Problem(f"The workflow has no sampler that can be measured. Use {', '.join(SAMPLERS)} or CFG-MP Sampler.")
    ends = [key for key in before if key not in before.values()]
    if last is None and len(ends) != 1:
        raise Problem(f"The workflow has several samplers: {named(graph, ends)}. Choose one with --sampler ID.")
    if last is not None and last not in before:
        raise Problem(f"--sampler {last} is not a sampler. Choose from {named(graph, before)}.")
    chain = [last or ends[0]]
    while (earlier := before.pop(chain[0])) in before:
        chain.insert(0, earlier)
    return chain


def gives_image(graph: Graph, catalogue: Catalogue, node: str) -> bool:
    return catalogue.get(graph[node]["class_type"], {}).get("output", [])[:1] == ["IMAGE"]


def decoder_of(graph: Graph, catalogue: Catalogue, sampler: str) -> str:
    for key, node in graph.items():
        if gives_image(graph, catalogue, key) and any(link[0] == sampler for link in links(node["inputs"]).values()):
            return key
    raise Problem(f"Nothing decodes the latent of {named(graph, [sampler])}. Connect a VAE Decode straight to it.")


def make_one_picture(graph: Graph, catalogue: Catalogue, sampler: str) -> None:
    for key, node in needed_by(graph, source(graph, sampler, "latent_image")).items():
        if gives_image(graph, catalogue, key) or node["class_type"] in SAMPLERS:
            cause = f"{named(graph, [sampler])} starts from the picture of {named(graph, [key])}"
            raise Problem(f"This is not text to image: {cause}. Start from an empty latent.")
        if "length" in node["inputs"] and number(graph, Field(key, "length")) > 1:
            raise Problem(f"The latent of {named(graph, [key])} is a video. Set its length to 1.")
        if "batch_size" in node["inputs"]:
            node["inputs"]["batch_size"] = 1


def number(graph: Graph, place: Field) -> float:
    """What is typed there, or into a primitive node that is linked there."""
    value = graph[place.node]["inputs"][place.name]
    if is_link(value):
        value = graph[value[0]]["inputs"].get("value")
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise Problem(f"Cannot read the {place.name} of {named(graph, [place.node])}. Type a number there.") from error


def stage(graph: Graph, catalogue: Catalogue, sampler: str, chosen: Collection[str]) -> Stage:
    guider = noise = sampler
    if graph[sampler]["class_type"] == "SamplerCustomAdvanced":
        guider, noise = source(graph, sampler, "guider"), source(graph, sampler, "noise")
    prompt = field(graph, guider, POSITIVES)
    if not (prompt and is_link(positive := graph[guider]["inputs"][prompt.name]) and field(graph, guider, ["model"])):
        raise Problem(
            f"Found no model and positive prompt on {named(graph, [guider])}. Connect them, or use CFGGuider."
        )
    path = conditioning_path(graph, catalogue, positive)
    scales = filter(None, [field(graph, guider, CFGS), *(field(graph, node, ["guidance"]) for node in path)])
    # cfg is off at 1, and an embedded guidance at 0.
    scale = next(
        (Scale(at, value) for at in scales if (value := number(graph, at)) > (1 if at.name in CFGS else 0)), None
    )
    return Stage(sampler, guider, positive, field(graph, noise, SEEDS), texts(graph, catalogue, path, chosen), scale)


def conditioning_path(graph: Graph, catalogue: Catalogue, link: Link) -> list[str]:
    """The nodes that make a conditioning, the nearest first."""
    path, waiting = [], [link]
    for node, slot in waiting:
        path.append(node)
        description = catalogue[graph[node]["class_type"]]
        conditionings = [name for name, (kind, _) in declared(description).items() if kind == "CONDITIONING"]
        # A node such as Apply ControlNet carries both prompts, each from the input to the output of its name.
        carried = [name for name in conditionings if name in description["output_name"][slot : slot + 1]]
        linked = links(graph[node]["inputs"])
        waiting += [linked[name] for name in carried or conditionings if name in linked and linked[name] not in waiting]
    return path


def texts(graph: Graph, catalogue: Catalogue, path: list[str], chosen: Collection[str]) -> list[Field]:
    """Every text of the positive prompt's encoder. SDXL's has two."""
    found = [
        Field(node, name)
        for node in path
        for name, (kind, options) in declared(catalogue[graph[node]["class_type"]]).items()
        if kind == "STRING" and options.get("multiline") and not any(word in name for word in NOT_THE_PROMPT)
    ]
    encoders = list(dict.fromkeys(each.node for each in found))
    if not encoders:
        raise Problem(f"Found no text behind the positive prompt, {named(graph, path[:1])}. Use CLIP Text Encode.")
    if len(encoders) == 1:
        return found
    if picked := [each for each in found if each.node in chosen]:
        return picked
    raise Problem(f"The positive prompt has several texts: {named(graph, encoders)}. Choose with --prompt-node ID.")
