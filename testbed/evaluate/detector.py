"""A pretrained detector of COCO's classes, as the judge of real models. It runs on the CPU, beside the sampling."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from PIL import Image
from torchvision.ops import masks_to_boxes

from . import Problem, rules
from .prompts import Prompt
from .rules import Found, canonical

MASK2FORMER_SIZE = {"shortest_edge": 800, "longest_edge": 1333}  # at which GenEval runs it


class Detector:
    def __init__(self, source: str) -> None:
        """`source` is a name on the Hugging Face Hub, or a folder."""
        self.name = Path(source).resolve().name if Path(source).is_dir() else source
        try:
            self.segments = transformers.AutoConfig.from_pretrained(source).model_type == "mask2former"
            kind = "AutoModelForUniversalSegmentation" if self.segments else "AutoModelForObjectDetection"
            self.model = getattr(transformers, kind).from_pretrained(source)
            self.processor = transformers.AutoImageProcessor.from_pretrained(source)
        except (OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise Problem(
                f"Cannot load the detector {source}: {cause}\nGive --detector a Mask2Former or an object detector, "
                "such as facebook/detr-resnet-50, by its name on the Hugging Face Hub or as a folder."
            ) from error
        self.labels: dict[int, str] = self.model.config.id2label

    def check(self, prompts: Iterable[Prompt]) -> None:
        """A class that the detector spells otherwise would silently never be found."""
        known = set(map(canonical, self.labels.values()))
        asked = {clause.thing for each in prompts if each.scored for clause in each.include + each.exclude}
        if unknown := sorted(thing for thing in asked if canonical(thing) not in known):
            raise Problem(
                f"The detector {self.name} has no class for: {', '.join(unknown)}. Use COCO's classes in the prompts, "
                "and a --detector that was trained on them."
            )

    @torch.inference_mode()
    def find(self, picture: Image.Image) -> list[Found]:
        return self.from_masks(picture) if self.segments else self.from_boxes(picture)

    def from_boxes(self, picture: Image.Image) -> list[Found]:
        outputs = self.model(**self.processor(picture, return_tensors="pt"))
        (found,) = self.processor.post_process_object_detection(
            outputs, threshold=rules.CONFIDENT, target_sizes=[(picture.height, picture.width)]
        )
        columns = (found[name].tolist() for name in ("labels", "scores", "boxes"))
        return [Found(self.labels[label], score, tuple(box)) for label, score, box in zip(*columns, strict=True)]

    def from_masks(self, picture: Image.Image) -> list[Found]:
        outputs = self.model(**self.processor(picture, size=MASK2FORMER_SIZE, return_tensors="pt"))
        (found,) = self.processor.post_process_instance_segmentation(
            outputs, threshold=rules.CONFIDENT, return_binary_maps=True
        )
        if not found["segments_info"]:
            return []
        height, width = found["segmentation"].shape[1:]
        boxes = masks_to_boxes(found["segmentation"]) + torch.tensor([0, 0, 1, 1])  # to the far side of the last pixel
        boxes *= torch.tensor([picture.width / width, picture.height / height] * 2)
        return [
            Found(self.labels[segment["label_id"]], segment["score"], tuple(box))
            for segment, box in zip(found["segments_info"], boxes.tolist(), strict=True)
        ]

    def right(self, picture: Image.Image, prompt: Prompt) -> bool:
        return rules.right(self.find(picture), prompt)
