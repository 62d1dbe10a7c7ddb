"""GenEval's rules, the prompts, the detectors and the conclusion."""

import json
from collections import Counter

import pytest
import torch
import transformers
from matplotlib import cbook
from PIL import Image

from testbed import statistics
from testbed.evaluate import Problem, prompts, rules
from testbed.evaluate.conclusion import Entrant, conclusion
from testbed.evaluate.detector import Detector
from testbed.evaluate.prompts import Prompt
from testbed.evaluate.rules import Found

pytestmark = pytest.mark.xdist_group("evaluate-judging")
ANYWHERE = (0, 0, 10, 10)
LINES = [
    '{"tag": "single_object", "include": [{"class": "cow", "count": 1}], "prompt": "a cow by a café"}',
    '{"tag": "counting", "include": [{"class": "cat", "count": 2}], "exclude": [{"class": "cat", "count": 3}], '
    '"prompt": "two cats"}',
    '{"tag": "colors", "include": [{"class": "car", "count": 1, "color": "pink"}], "prompt": "a pink car"}',
    '{"tag": "position", "include": [{"class": "cup", "count": 1}, '
    '{"class": "dog", "count": 1, "position": ["above", 0]}], "prompt": "a dog above a cup"}',
]


def asking(*things, tag="two_object"):
    return Prompt(tag=tag, prompt="words", include=[{"class": thing, "count": 1} for thing in things])


def counting(thing, count):
    include, exclude = ([{"class": thing, "count": each}] for each in (count, count + 1))
    return Prompt(tag="counting", prompt="words", include=include, exclude=exclude)


def placing(thing, relation, target):
    include = [{"class": target, "count": 1}, {"class": thing, "count": 1, "position": (relation, 0)}]
    return Prompt(tag="position", prompt="words", include=include)


def square(label, x, y, score=0.9):
    return Found(label, score, (x, y, x + 100, y + 100))


@pytest.mark.parametrize(("cat", "dog", "right"), [(0.31, 0.31, True), (0.99, 0.3, False), (0.2, 0.99, False)])
def test_every_object_must_be_found_above_a_score_of_0_3(cat, dog, right):
    found = [Found("cat", cat, ANYWHERE), Found("dog", dog, ANYWHERE), Found("cow", 0.99, ANYWHERE)]
    assert rules.right(found, asking("cat", "dog")) is right


@pytest.mark.parametrize(
    ("scores", "right"), [([0.95, 0.91], True), ([0.95, 0.91, 0.89], True), ([0.95, 0.9], False), ([0.95] * 3, False)]
)
def test_a_count_is_exact_and_takes_scores_above_0_9(scores, right):
    assert rules.right([Found("cat", score, ANYWHERE) for score in scores], counting("cat", 2)) is right


@pytest.mark.parametrize(
    ("x", "y", "relations"),
    [
        # Two boxes of 100 have a margin of 20, so along an axis the offset must pass 40.
        (41, 0, {"right of"}),
        (39, 0, set()),
        (-41, 0, {"left of"}),
        (0, -41, {"above"}),
        (0, 41, {"below"}),
        (0, 0, set()),
        (200, -200, {"right of", "above"}),  # 180 of 283
        (120, 200, {"below"}),  # 100 of 233 is under half
    ],
)
def test_a_position_needs_an_offset_beyond_the_margin_and_mostly_along_its_axis(x, y, relations):
    found = [square("cup", 0, 0), square("dog", x, y)]
    assert {each for each in prompts.RELATIONS if rules.right(found, placing("dog", each, "cup"))} == relations


def test_only_the_surest_object_of_a_class_is_placed():
    found = [square("cup", 0, 0), square("dog", 0, -300, score=0.5), square("dog", 0, 300, score=0.8)]
    assert [rules.right(found, placing("dog", each, "cup")) for each in ("above", "below")] == [False, True]


@pytest.mark.parametrize(
    "pair",
    [
        *("computer mouse=mouse", "tv remote=remote", "computer keyboard=keyboard", "motorcycle=motorbike"),
        *("airplane=aeroplane", "couch=sofa", "potted plant=pottedplant", "dining table=diningtable"),
        *("tv=tvmonitor", "cell phone=Cell_Phone"),
    ],
)
def test_a_class_is_found_under_a_detectors_spelling(pair):
    asked, label = pair.split("=")
    assert rules.right([Found(label, 0.9, ANYWHERE)], asking(asked))
    assert not rules.right([Found(label, 0.9, ANYWHERE)], asking("dog"))


def test_our_prompts_are_distinct_and_say_what_is_scored():
    own = prompts.own()
    assert len({each.prompt for each in own}) == len(own) == 268
    assert set(Counter(each.tag for each in prompts.first(own, 120).values()).values()) == {30}
    for each in own:
        things = [clause.thing for clause in each.include]
        assert len(set(things)) == len(things) and all(thing in each.prompt for thing in things)
        if each.tag == "counting":
            count = {"two": 2, "three": 3, "four": 4}[each.prompt.split()[3]]
            assert (each.include[0].count, each.exclude[0].count) == (count, count + 1)
        if each.tag == "position":
            placed, target = each.prompt.split(each.include[1].position[0])
            assert things[1] in placed and target.endswith(things[0])


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", " \n\n")])
def test_a_metadata_file_is_read_as_people_save_it_and_written_back_unchanged(encoding, ending, tmp_path):
    (file := tmp_path / "prompts.jsonl").write_bytes((ending.join(LINES) + ending).encode(encoding))
    found = prompts.read(file)
    assert [json.loads(each.metadata()) for each in found] == [json.loads(line) for line in LINES]
    assert [each.scored for each in found] == [True, True, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no prompts"),
        (b"a photo of a cow\n", "line 1: Invalid JSON"),
        (LINES[0].encode("utf-16"), "Save it as UTF-8"),
        (f"{LINES[0]}\n{LINES[1].replace('2', '0')}".encode(), "line 2, include.0.count"),
        (LINES[3].replace('"above"', '"under"').encode(), "'above' or 'below'"),
        (LINES[3].replace("0]", "1]").encode(), "an earlier entry"),
        (b'{"tag": "x", "include": [], "prompt": "x"}', "include is empty"),
    ],
)
def test_a_bad_metadata_file_is_refused_by_line(content, message, tmp_path):
    (file := tmp_path / "prompts.jsonl").write_bytes(content)
    with pytest.raises(Problem, match=message):
        prompts.read(file)


def test_the_real_detector_counts_and_places_what_is_in_a_photograph():
    detector = Detector("facebook/detr-resnet-50")
    detector.check(prompts.own())
    with pytest.raises(Problem, match="no class for: unicorn"):
        detector.check([asking("unicorn", "tv remote")])
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))  # in uniform, with a tie
    pair = Image.new("RGB", (3 * portrait.width, portrait.height))
    for left in (0, portrait.width):
        pair.paste(portrait, (left, 0))
    found = detector.find(pair)
    assert [rules.right(found, counting("person", count)) for count in (1, 2, 3)] == [False, True, False]
    assert rules.right(found, asking("person", "tie")) and not rules.right(found, asking("person", "dog"))
    centres = sorted((each.box[0] + each.box[2]) / 2 for each in found if each.label == "person" and each.score > 0.9)
    assert centres == pytest.approx([0.5 * portrait.width, 1.5 * portrait.width], abs=40)


@pytest.mark.parametrize(("logit", "boxes"), [(20.0, [(0, 0, 300, 100)]), (-20.0, [])])
def test_mask2former_gives_its_masks_as_boxes_in_the_pictures_pixels(logit, boxes, tmp_path):
    """A tiny one, set to see a motorbike everywhere or nowhere."""
    backbone = transformers.SwinConfig(embed_dim=4, depths=[1] * 4, num_heads=[1] * 4, out_indices=[1, 2, 3, 4])
    sizes = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim"], 32)
    layers = {"encoder_layers": 1, "decoder_layers": 2, "num_attention_heads": 1, "num_queries": 1}
    config = transformers.Mask2FormerConfig(backbone_config=backbone, id2label={0: "motorbike"}, **sizes, **layers)
    model = transformers.Mask2FormerForUniversalSegmentation(config)
    for name, weight in model.named_parameters():
        if any(part in name for part in ("mask_embedder", "mask_projection", "class_predictor")):
            weight.data.fill_(name.endswith("bias"))
    model.class_predictor.bias.data[0] = logit
    model.save_pretrained(tmp_path)
    transformers.Mask2FormerImageProcessor().save_pretrained(tmp_path)
    found = Detector(str(tmp_path)).find(Image.new("RGB", (300, 100)))
    assert [each.box for each in found] == [pytest.approx(box) for box in boxes]
    assert rules.right(found, asking("motorcycle")) is bool(boxes)


def test_a_folder_without_a_detector_is_refused(tmp_path):
    with pytest.raises(Problem, match="(?s)Cannot load the detector.*--detector"):
        Detector(str(tmp_path))


def test_contrast_and_distance_are_relative_to_the_pictures_spread():
    fast = torch.tensor([[4.0, 6.0, 4.0, 6.0], [0.0, 4.0, 0.0, 4.0]])  # spreads of 2 and 4
    assert statistics.distances(fast + 0.5, fast).tolist() == [0.5, 0.25]
    assert statistics.contrast(statistics.deviations(fast / 2 + 9), statistics.deviations(fast)) == 0.5


def entrant(label, right, prompts=100):
    return Entrant(label, label.startswith("cfg"), 40, 100.0 * (torch.arange(prompts) < right))


def test_the_conclusion_names_winners_and_losers_and_holds_them_against_a_higher_cfg():
    rights = {"cfg 4": 40, "cfg 6": 58, "fast": 60, "lean": 42, "recipe": 20}
    text = conclusion([entrant(*pair) for pair in rights.items()])
    assert "Better than cfg 4: **fast** (+20.0 points, 40 calls); **cfg 6** (+18.0 points, 40 calls)." in text
    assert "Worse than cfg 4: **recipe** (-20.0" in text and "cannot tell** the other settings" in text
    assert text.endswith("No CFG-MP setting is shown to be better than the best plain one, cfg 6.")
    text = conclusion([entrant(*pair) for pair in (rights | {"fast": 80}).items()])
    assert text.endswith("Also better than the best plain setting, cfg 6: **fast** (+22.0 points, 40 calls).")


def test_the_conclusion_allows_for_few_prompts_and_for_many_arms():
    assert conclusion([entrant("cfg 4", 0, 3), entrant("fast", 3, 3)]).startswith("**This sample cannot tell** any")
    pair = [entrant("cfg 4", 40), entrant("fast", 46)]  # six to none has p = 1 / 32
    assert conclusion(pair).startswith("Better")
    assert conclusion([*pair, entrant("lean", 40)]).startswith("**This sample cannot tell** any")
