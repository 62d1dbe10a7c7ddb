"""`python -m testbed evaluate`: check everything, say what it will take, draw, judge and report."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..serving import serve
from . import Problem, arms, graphs, options, prompts, results, workflow
from .client import Client
from .prompts import Prompt
from .study import Judge, Study, complete
from .workflow import Workflow

# These bring PyTorch, whose import would delay every message about the input.
lazy from .detector import Detector
lazy from .miniature import Miniature
lazy from .report import write


def prompts_and_judge(found: Workflow, given: list[Prompt] | None, detector: str) -> tuple[list[Prompt], Judge]:
    loaders = [node for node in found.graph.values() if node["class_type"] == "CFGMPMiniature"]
    if loaders and given is None:
        miniature = Miniature(loaders[0]["inputs"].get("name", ""))
        return miniature.prompts(), miniature
    suite, judge = given or prompts.own(), Detector(detector)
    judge.check(suite)
    return suite, judge


def plan(args: Namespace, found: Workflow, given: list[Prompt] | None) -> Study:
    obstacles = {} if args.arms else arms.obstacles(found)
    chosen = arms.choose(found, args.arms or set(arms.NAMES) - set(obstacles), args.scales, args.budget)
    for name, reason in obstacles.items():
        print(f"Leaving out the arm '{name}': {reason}.")
    suite, judge = prompts_and_judge(found, given, args.detector)
    count = args.count or (len(given) if given else options.COUNT)
    if count > len(suite):
        raise Problem(f"--count is {count}, but there are {len(suite)} prompts. For more pictures, raise --seeds.")
    used = prompts.first(suite, count)
    if sum(prompt.scored for prompt in used.values()) < 2:
        raise Problem("Fewer than 2 of the prompts can be scored, as boxes cannot decide a colour. Give more prompts.")
    folder = args.output / f"{args.workflow.stem}-{results.fingerprint(found, suite)}"
    folder.mkdir(parents=True, exist_ok=True)
    return Study(found, chosen, used, args.seeds, judge, folder)


def announce(study: Study) -> None:
    graph, stages, samples = study.workflow.graph, study.workflow.stages, study.samples()
    encoders = dict.fromkeys(text.node for stage in stages for text in stage.texts)
    print(f"Sampler: {graphs.named(graph, (stage.sampler for stage in stages))}")
    print(f"Prompt: {graphs.named(graph, encoders)}")
    print(f"Arms: {'; '.join(arm.label for arm in study.arms)}")
    print(f"Folder: {study.folder}")
    sizes = f"{len(study.arms)} arms x {len(study.prompts)} prompts x {study.seeds} a prompt"
    print(f"{len(samples)} pictures ({sizes}), of which {sum(each.drawn() for each in samples)} are already drawn.")
    if colours := sum(not prompt.scored for prompt in study.prompts.values()):
        print(f"{colours} of the prompts ask for colours. They are drawn for GenEval's scorer, and not scored here.")
    sys.stdout.flush()


def evaluate(args: Namespace) -> None:
    graph = graphs.read(args.workflow)
    given = prompts.read(args.prompts) if args.prompts else None
    with ExitStack() as stack:
        if args.start_server:
            print("Starting ComfyUI", flush=True)
            args.server = stack.enter_context(serve(Path(stack.enter_context(tempfile.TemporaryDirectory())))).url
        client = Client(args.server)
        found = workflow.find(graph, client.get("/object_info"), args.sampler, args.prompt_node)
        system, study = client.get("/system_stats"), plan(args, found, given)
        announce(study)
        complete(study, client)
    page, verdict = write(study, args.workflow.stem, system)
    print(f"\n{verdict.replace('**', '')}\n\nWrote {page}")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        evaluate(options.parse(arguments))
    except (Problem, OSError) as problem:
        print(problem, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Run the same command to go on, or with a lower --count for a report.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
