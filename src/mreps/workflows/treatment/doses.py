"""Which RTDOSE files make up one plan's dose, and how many fractions they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.volume import Volume
from mreps.io.dicom.dose import DoseFile
from mreps.io.dicom.treatment import RtPlan

_WHOLE = ("PLAN", "FRACTION", "FRACTION_SESSION", "RECORD")


@dataclass(frozen=True, eq=False)
class Doses:
    files: tuple[DoseFile, ...]  # one, or one for each beam
    fractions: int  # in the whole plan
    prescription_gy: float | None

    @property
    def plan_uid(self) -> str:
        return next(iter(self.files[0].plan_uids), "")

    @property
    def kind(self) -> str:
        return self.files[0].kind or "PHYSICAL"

    def of_one_fraction(self) -> Volume:
        """Read it, in Gy."""
        first, *others = (one.read() for one in self.files)
        total = first.array + sum(one.resampled(first.grid, outside=0).array for one in others)
        return first.with_array(total / (1 if self.files[0].is_of_a_session else self.fractions))


def whole_dose(files: Sequence[DoseFile], plans: Mapping[str, RtPlan], fractions: int | None) -> Doses:
    """Return the one file that holds a plan's dose, or else its beams' files if each is there once."""
    plan, names = plans.get(next(iter(files[0].plan_uids), "")), listed((one.path for one in files), 4)
    if whole := [one for one in files if one.summation in _WHOLE]:
        if whole[1:]:
            raise InputError(
                f"There are several doses of one plan: {names}. Keep one, or choose it with --dose FILE."
            )
        files = whole
    elif {one.summation for one in files} not in ({"BEAM"}, {"BEAM_SESSION"}):
        raise InputError(
            f"{names} is not the dose of one whole plan, nor of its beams. Export the plan's dose."
        )
    elif not plan or sorted(beam for one in files for beam in one.beams) != sorted(plan.beams):
        raise InputError(
            f"The beams' doses ({names}) are not known to be those of the RTPLAN, each once. "
            "Export them all with it, or the plan's total dose."
        )
    if len({(one.units, one.kind) for one in files}) > 1:
        raise InputError(f"The beams' doses ({names}) are in different units. Export them again.")
    if not (count := fractions or (plan and plan.fractions)):
        raise InputError(
            f"No RTPLAN says how many fractions {files[0].path} holds. Export it, or give --fractions N."
        )
    return Doses(tuple(files), count, plan.prescription_gy if plan else None)
