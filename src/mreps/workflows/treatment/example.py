"""A generated patient's export, as a clinic's systems would write it."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from mreps.io.dicom import generated
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.dose import write_dose
from mreps.io.dicom.rtstruct_export import write_structures
from mreps.phantoms.pelvis import pelvis_day
from mreps.phantoms.treatment import FRACTIONS, PRESCRIPTION_GY, plan_dose, plan_structures

PLANNED = datetime(2024, 3, 1, 9, 30)
PLAN_DAY = 1
_PLAN = "plan"


def write_export(folder: Path, days: Iterable[int], spacing: tuple[float, float, float]) -> None:
    """Write the plan, on the phantom's first day, and some later days with the couch's match on the bones."""
    plan = pelvis_day(PLAN_DAY, spacing=spacing)
    generated.write_ct(folder / _PLAN, plan.scan.image, _PLAN, 1, PLANNED)
    series, structures = find_series(folder / _PLAN), plan_structures(plan)
    ptv = next(one.surface for one in structures if one.kind == "PTV" and one.surface)
    write_structures(folder / _PLAN / "RS.dcm", series, structures)
    write_dose(
        folder / _PLAN / "RD.dcm", plan_dose(ptv), series, generated.uid(_PLAN, "RTPLAN", 0), "Generated"
    )
    for name in "RS.dcm", "RD.dcm":
        generated.adopt(folder / _PLAN / name, _PLAN, PLANNED)
    generated.write_plan(folder / _PLAN / "RP.dcm", _PLAN, PLANNED, FRACTIONS, PRESCRIPTION_GY)
    for number in days:
        day, name, moment = (
            pelvis_day(number, spacing=spacing),
            f"day{number:02}",
            PLANNED + timedelta(number + 4),
        )
        generated.write_ct(folder / name, day.scan.image, name, number, moment)
        generated.write_match(
            folder / name / "RE.dcm", _PLAN, name, moment, plan.pose @ np.linalg.inv(day.pose)
        )
