"""What `report.json` says of a fit or a segmented organ."""

import json
from typing import Any

from mreps.fitting.mask import Fit
from mreps.io.files import plain
from mreps.medial.legality import is_legal
from mreps.segmentation.result import Edit, OrganResult


def fit_report(fit: Fit) -> dict[str, Any]:
    measures = (
        "dice",
        "rms_mm",
        "worst_mm",
        "lean_deg",
        "high_lean_deg",
        "legal",
        "cut",
        "outlier",
        "outlier_score",
        "notes",
    )
    shape = {"figure": fit.model.figure, "volume_ml": fit.model.surface.volume_mm3 / 1000}
    return _rounded(shape | {name: getattr(fit, name) for name in measures})


def organ_report(organ: OrganResult) -> dict[str, Any]:
    surface = organ.surface
    facts = ("centre", "area_mm2", "doubt", "place", "reason")
    report = {
        "verdict": organ.verdict.grade,
        "expected_dice": organ.verdict.expected_dice,
        "reason": organ.verdict.reason,
        "confirmed": organ.verdict.confirmed,
        "figure": organ.model.figure,
        "volume_ml": surface.volume_mm3 / 1000,
        "area_mm2": surface.areas.sum(),
        "legal": is_legal(organ.model),
        "cut": organ.cut,
        "start": organ.start,
        "stages": list(organ.stages),
        "contours": len(organ.contours),
        "edits": [_edit(edit) for edit in organ.edits],
        "tolerance_mm": organ.tolerance_mm,
        "mean_doubt": surface.areas @ organ.doubt / surface.areas.sum(),
        "flagged_share": surface.areas @ organ.flagged / surface.areas.sum(),
        "patches": [{name: getattr(patch, name) for name in facts} for patch in organ.patches],
        "notes": organ.notes,
    }
    return _rounded(report)


def _edit(edit: Edit) -> dict[str, Any]:
    return {"kind": edit.kind, "at": [mark.points.mean(axis=0) for mark in edit.marks]}


def _rounded(tree: Any) -> Any:
    return json.loads(json.dumps(tree, default=plain), parse_float=lambda text: round(float(text), 4))
