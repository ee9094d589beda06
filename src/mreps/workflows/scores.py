"""What `evaluate` and `compare` find, and their table."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.measures import Measures
from mreps.io.tables import write_csv
from mreps.uncertainty.verdict import Verdict
from mreps.workflows.batch import Batch, outputs
from mreps.workflows.views import Views

FINAL = "result"


@dataclass(frozen=True, eq=False)
class Doubts:
    """For points of a boundary: the doubt, whether they were flagged, and whether they were wrong."""

    doubt: Array
    flagged: Array
    wrong: Array

    def reliability(self) -> tuple[Array, Array]:
        """Return the mean doubt and the share of wrong points in each tenth, by rising doubt."""
        tenths = np.array_split(np.argsort(self.doubt, kind="stable"), 10)
        return tuple(np.array([[self.doubt[part].mean(), self.wrong[part].mean()] for part in tenths]).T)

    def roc(self) -> tuple[Array, Array]:
        """Return the shares of right and of wrong points above each of a hundred levels of doubt."""
        levels = np.append(np.inf, np.quantile(self.doubt, np.linspace(1, 0, 101)))
        right, wrong = (np.sort(self.doubt[part]) for part in (~self.wrong, self.wrong))
        return 1 - np.searchsorted(right, levels) / len(right), 1 - np.searchsorted(wrong, levels) / len(
            wrong
        )

    def summary(self) -> dict[str, float]:
        """The area under the ROC curve and the recall exist only if some points are wrong and some right."""
        said, seen = self.reliability()
        found = {
            "wrong_share": self.wrong.mean(),
            "flagged_share": self.flagged.mean(),
            "miscalibration": np.abs(said - seen).mean(),
        }
        if self.wrong.any() and not self.wrong.all():
            right = np.sort(self.doubt[~self.wrong])
            below = [np.searchsorted(right, self.doubt[self.wrong], side) for side in ("left", "right")]
            found["auc"] = np.mean(below) / len(right)
            found["flagged_recall"] = self.flagged[self.wrong].mean()
        return {name: float(value) for name, value in found.items()}


@dataclass(frozen=True, eq=False)
class OrganScore:
    stages: dict[str, Measures]  # in the order of the work; the last is FINAL
    views: Views  # through the worst place, with the masks "truth" and FINAL
    doubts: Doubts | None = None
    verdict: Verdict | None = None

    def foretold(self, stage: str) -> dict[str, object]:
        """Return what was said of a stage before it met the truth, which is nothing but of the last."""
        if self.verdict is None or stage != FINAL:
            return {}
        return {"verdict": self.verdict.grade, "expected_dice": self.verdict.expected_dice}


@dataclass(frozen=True, eq=False)
class Scores:
    title: str
    cases: Batch[dict[str, OrganScore]]
    tolerance_mm: float
    table: Path | None = None  # the CSV file, if one was written

    @property
    def organs(self) -> list[str]:
        return list({organ: None for case in self.cases.values() for organ in case})

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each case, organ and stage."""
        return [
            {"case": case, "organ": organ, "stage": stage} | asdict(measures) | score.foretold(stage)
            for case, organs in self.cases.items()
            for organ, score in organs.items()
            for stage, measures in score.stages.items()
        ]

    def of(self, organ: str) -> dict[str, OrganScore]:
        return {case: organs[organ] for case, organs in self.cases.items() if organ in organs}

    def values(self, organ: str, measure: str = "dice", stage: str = FINAL) -> Array:
        """Return a measure for each case that has the organ; the distances to an empty mask are infinite."""
        found = [getattr(score.stages.get(stage), measure, np.nan) for score in self.of(organ).values()]
        there = [stage in score.stages for score in self.of(organ).values()]
        return np.where(np.isnan(found) & there, np.inf, found)

    def median(self, organ: str, measure: str = "dice", stage: str = FINAL) -> float:
        return float(np.nanmedian(self.values(organ, measure, stage)))

    def stages(self, organ: str) -> list[str]:
        return max([list(score.stages) for score in self.of(organ).values()], key=len)

    def doubts(self, organ: str) -> Doubts | None:
        """Pool the points of all the cases."""
        each = [score.doubts for score in self.of(organ).values() if score.doubts]
        columns = zip(*((one.doubt, one.flagged, one.wrong) for one in each), strict=True)
        return Doubts(*map(np.concatenate, columns)) if each else None


def tabulated(
    title: str, cases: Batch[dict[str, OrganScore]], tolerance_mm: float, table: Path | None
) -> Scores:
    scores = Scores(title, cases, tolerance_mm, table)
    if table:
        with outputs(table.parent) as draft:
            write_csv(draft / table.name, scores.rows)
    return scores
