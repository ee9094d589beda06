"""Sorting a patient's export: which files are the plan, the days and their doses, and what is refused."""

import shutil
from datetime import timedelta

import numpy as np
import pydicom
import pytest
from support import clinic

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.dicom import generated
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.dose import write_dose
from mreps.io.dicom.rtstruct_export import write_structures
from mreps.radiotherapy.structures import Structure
from mreps.workflows.treatment.example import PLANNED
from mreps.workflows.treatment.export import sorted_export

IMAGE = Volume(np.full((4, 4, 3), 60, np.int16), np.eye(4))


def scan(folder, name, hours):
    generated.write_ct(folder / name, IMAGE, name, 1, PLANNED + timedelta(hours=hours))


def dose(folder, name, file="RD.dcm", plan="plan", **tags):
    path = folder / name / file
    write_dose(path, IMAGE, find_series(folder / name), generated.uid(plan, "RTPLAN", 0), "")
    clinic.rewrite([path], {"Manufacturer": "Planner", **tags})
    return path


def planned(folder, name, fractions):
    write_structures(folder / name / "RS.dcm", find_series(folder / name), [Structure("Empty", 1)])
    generated.adopt(folder / name / "RS.dcm", name, PLANNED)
    generated.write_plan(folder / name / "RP.dcm", name, PLANNED, fractions, 60)


@pytest.fixture
def folder(tmp_path):
    for name, hours in ("plan", 0), ("b", 48), ("a", 72):
        scan(tmp_path, name, hours)
    planned(tmp_path, "plan", 20)
    dose(tmp_path, "plan")
    return tmp_path


def sort(folder, dose=None, fractions=None):
    return sorted_export(folder, None, dose, fractions, print)


def test_days_go_by_date_and_a_session_counts_once_with_its_last_scan_and_last_match(folder):
    for name, hours in ("diagnostic", -100), ("setup", 47.8), ("evening", 55):
        scan(folder, name, hours)
    shutil.copytree(folder / "a", folder / "a again")
    for hours, mm in (72.1, 2), (72.2, 3), (72, 1):
        moment, file = PLANNED + timedelta(hours=hours), folder / f"RE{mm}.dcm"
        generated.write_match(file, "plan", "a", moment, affine(shift=np.array([mm, 0, 0])))
        clinic.rewrite([file], {"SOPInstanceUID": f"1.2.{mm}"})
    for place, path in enumerate([path for path in folder.rglob("*.dcm") if "again" not in str(path)]):
        path.rename(folder / f"{place * 7 % 100}")
    export = sort(folder)
    found = [(one.series.description, bool(one.aside)) for one in export.visits]
    assert found == [("diagnostic", True), ("setup", True), ("b", False), ("evening", False), ("a", False)]
    assert export.visits[-1].couch[0, 3] == -3 and export.visits[2].couch is None
    assert export.doses.of_one_fraction().array == pytest.approx(3) and export.doses.prescription_gy == 60


def test_a_days_own_dose_is_scaled_by_its_own_plan(folder):
    dose(folder, "b", DoseSummationType="FRACTION_SESSION")
    planned(folder, "a", 10)
    dose(folder, "a", plan="a")
    export = sort(folder)
    assert export.series.description == "plan"
    assert [one.doses.of_one_fraction().array.mean() for one in export.visits] == pytest.approx([60, 6])


@pytest.mark.parametrize(
    ("tags", "fault"), [({"plan": "other"}, "of another plan"), ({"DoseType": "EFFECTIVE"}, "is EFFECTIVE")]
)
def test_a_day_with_a_dose_that_cannot_be_added_has_a_fault(folder, tags, fault):
    dose(folder, "b", **tags)
    assert [fault in one.fault for one in sort(folder).visits] == [True, False]


def test_two_patients_are_refused_and_neither_is_named(folder):
    clinic.rewrite((folder / "a").iterdir(), {"PatientID": clinic.PATIENT_ID})
    with pytest.raises(InputError, match="files of 2 patients") as refusal:
        sort(folder)
    assert clinic.PATIENT_ID not in str(refusal.value)


def test_of_two_plans_the_user_chooses_and_says_the_fractions_if_no_plan_does(folder):
    boost = dose(folder, "plan", "boost.dcm", plan="boost")
    with pytest.raises(InputError, match="several plans"):
        sort(folder)
    with pytest.raises(InputError, match="--fractions N"):
        sort(folder, boost)
    assert sort(folder, boost, 4).doses.of_one_fraction().array == pytest.approx(15)


def test_beams_are_added_only_if_each_is_there_once(folder):
    plan = pydicom.dcmread(folder / "plan/RP.dcm")
    plan.FractionGroupSequence[0].ReferencedBeamSequence = [
        clinic.item(ReferencedBeamNumber=n) for n in (1, 2)
    ]
    plan.save_as(folder / "plan/RP.dcm")

    def beam(number, file):
        def named(dataset):
            group = clinic.item(ReferencedBeamSequence=[clinic.item(ReferencedBeamNumber=number)])
            dataset.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence = [group]

        clinic.rewrite([dose(folder, "plan", file, DoseSummationType="BEAM")], named)

    beam(1, "1.dcm")
    assert sort(folder).doses.of_one_fraction().array == pytest.approx(3)
    (folder / "plan/RD.dcm").unlink()
    beam(1, "2.dcm")
    with pytest.raises(InputError, match="each once"):
        sort(folder)
    beam(2, "2.dcm")
    assert sort(folder).doses.of_one_fraction().array == pytest.approx(6)
