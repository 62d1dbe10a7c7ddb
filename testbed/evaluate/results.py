"""The pictures of one workflow in GenEval's folder layout, each with a record of how it went."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from PIL import Image

from .arms import Arm
from .events import Drawn
from .graphs import defaults
from .prompts import Prompt
from .workflow import Workflow


def fingerprint(workflow: Workflow, prompts: list[Prompt]) -> str:
    """Of all that decides a picture, besides its arm and its place in the folder."""
    places = [(stage.sampler, stage.texts) for stage in workflow.stages]
    pack = [defaults(workflow.catalogue[node]) for node in ("CFGMPApply", "CFGMPSeedScout")]
    facts = json.dumps([workflow.graph, places, pack, [each.metadata() for each in prompts]], sort_keys=True)
    return hashlib.sha256(facts.encode()).hexdigest()[:10]


@dataclass
class Record:
    calls: int
    seconds: float
    q: list[float | None]
    right: dict[str, bool] = field(default_factory=dict)  # by judge


@dataclass(frozen=True)
class Sample:
    """One picture, drawn or not. Its record is written last, so a picture without one does not count."""

    root: Path
    arm: Arm
    number: int
    prompt: Prompt
    repeat: int

    @property
    def seed(self) -> int:
        """The same in every arm, and far enough apart for the Scout's candidates."""
        return 1000 * self.number + 10 * self.repeat

    @property
    def folder(self) -> Path:
        return self.root / self.arm.key / f"{self.number:05}"

    @property
    def picture_file(self) -> Path:
        return self.folder / "samples" / f"{self.repeat:04}.png"

    @property
    def record_file(self) -> Path:
        return self.folder / f"{self.repeat:04}.json"

    def drawn(self) -> bool:
        return self.record_file.exists() and self.picture_file.exists()

    def picture(self) -> Image.Image:
        with Image.open(self.picture_file) as picture:
            return picture.convert("RGB")

    def record(self) -> Record:
        return Record(**json.loads(self.record_file.read_bytes()))

    def save(self, drawn: Drawn) -> None:
        self.picture_file.parent.mkdir(parents=True, exist_ok=True)
        self.record_file.unlink(missing_ok=True)
        (self.folder / "metadata.jsonl").write_text(self.prompt.metadata() + "\n", encoding="utf-8")
        self.picture_file.write_bytes(drawn.png)
        self.write(Record(drawn.calls, drawn.seconds, drawn.q))

    def write(self, record: Record) -> None:
        (unfinished := self.record_file.with_suffix(".part")).write_text(json.dumps(asdict(record)), encoding="utf-8")
        unfinished.replace(self.record_file)
