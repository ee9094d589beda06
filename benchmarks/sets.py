"""The sets of real scans in ../shared, and the organs that are learned together in each."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks.timing import python
from mreps.workflows.resuming import fingerprint

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
DAYS = ROOT / "build" / "bench" / "days"  # kept between runs


@dataclass(frozen=True)
class Study:
    name: str
    folder: str
    organs: tuple[str, ...]
    folds: tuple[int, ...] = ()  # the thirds of all the cases that are tested in turn; else the set's split
    train: int = 15  # cases, at most

    @property
    def root(self):
        if self.folder != "days":
            return SHARED / "data" / self.folder
        if not (DAYS / "dataset.json").exists():
            python(SHARED / "tools/simulate_days.py", *planning_scan("005"), DAYS)
        return DAYS

    @property
    def index(self):
        """The set's `dataset.json`, or its first patient's."""
        return json.loads(min(self.root.glob("**/dataset.json")).read_text())

    @property
    def values(self):
        values = {name: int(value) for value, name in self.index["labels"].items()}
        return {organ: values[organ] for organ in self.organs}

    @property
    def split(self):
        """The training and the test cases: of the first fold, if there are folds."""
        train, test = self.index["train"], self.index["test"]
        if self.folds:
            cases = train + test
            test = cases[self.folds[0] :: 3]
            train = [case for case in cases if case not in test]
        return train[: self.train], test

    @property
    def store(self):
        """The folder of its priors."""
        return kept() / "priors" / self.name


def planning_scan(patient):
    return [SHARED / f"data/pelvis/{kind}/pelvic_ref_{patient}.nii.gz" for kind in ("images", "labels")]


@cache
def kept():
    """Return the folder for what has been measured with this source of mreps."""
    return ROOT / "build" / "figures" / fingerprint()[:8]


def view(root, train, test, folder):
    """Return a data set with another split, for the tools that take only a set's own."""
    folder.mkdir(parents=True, exist_ok=True)
    for kind in "images", "labels":
        (folder / kind).unlink(missing_ok=True)
        (folder / kind).symlink_to(root / kind)
    index = json.loads((root / "dataset.json").read_text())
    (folder / "dataset.json").write_text(json.dumps(index | {"train": train, "test": test}))
    return folder


def pair(organ):
    return f"{organ}_left", f"{organ}_right"


THIRDS = 0, 1, 2
ABDOMEN = "spleen", *pair("kidney"), "liver"
VENTRICLES = "left_ventricle", "right_ventricle"
PELVIS = "bladder", "prostate", "rectum"

ABDOMEN_CT = Study("abdomen-ct", "abdomen-ct", (*ABDOMEN, "stomach"), THIRDS)
ABDOMEN_MR = Study("abdomen-mr", "abdomen-mr", ABDOMEN, THIRDS)
HEART = Study("heart", "heart", VENTRICLES, THIRDS)
PROSTATE = Study("prostate-mr", "prostate-mr", ("prostate",), THIRDS)
HIPPOCAMPUS = Study("hippocampus", "hippocampus", ("hippocampus",))
BRAIN = Study("brain", "brain", (*pair("caudate"), *pair("putamen")))
PAROTIDS = Study("headneck", "headneck", pair("parotid"))
OTHER_BRAIN = Study("brain-others", "brain", ("pallidum_left", "lateral_ventricle_left"))
OTHER_NECK = Study("headneck-others", "headneck", ("brainstem", "mandible", "spinal_cord"))
SYSTOLE = Study("heart-repeat", "heart-repeat", VENTRICLES)
CONE_BEAM = Study("stomach-repeat", "stomach-repeat", ("stomach_duodenum",))
FIFTEEN_DAYS = Study("days-15", "days", PELVIS)
ONE_DAY = Study("days-1", "days", PELVIS, train=1)
NO_DAY = Study("days-0", "days", PELVIS, train=0)
NO_LIVER = Study("liver-0", "abdomen-ct", ("liver",), train=0)
OTHER_PELVIS = Study("pelvis", "pelvis", PELVIS, (0, 1))
