"""Run the commands of docs/radiotherapy.md on a phantom."""

import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pydicom
from support import clinic
from support.clinic import Organ

from mreps.cli import main
from mreps.imaging.sections import outlines
from mreps.io.labels.masks import read_masks
from mreps.io.stored.prior_file import read_prior
from mreps.phantoms.pelvis import COARSE, pelvis_day

PAGE = Path(__file__).parents[2] / "docs" / "radiotherapy.md"
ROI_NAMES = {"bladder": "Bladder", "prostate": "Prostate", "rectum": "Anorectum"}


def drawn(mask):
    return [c.points for k in np.flatnonzero(mask.array.any(axis=(0, 1))) for c in outlines(mask, 2, k)]


def test_the_example_runs_from_dicom_to_dicom_and_names_no_patient(
    tmp_path, monkeypatch, capsys, brief_training
):
    monkeypatch.chdir(tmp_path)
    planning, today = pelvis_day(1, spacing=COARSE), pelvis_day(2, spacing=COARSE)
    files = clinic.save_series(Path("planning"), planning.scan.image, SeriesDescription="Pelvis")
    rois = {roi: drawn(planning.masks[name]) for name, roi in ROI_NAMES.items()}
    clinic.save_structure_set(Path("planning/RS.dcm"), rois, files[0])
    clinic.save_series(Path("day02"), today.scan.image)
    clinic.save_markups(Path("mend.mrk.json"), clinic.markup(drawn(today.masks["prostate"])[4][:1]))
    inputs = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    page = PAGE.read_text(encoding="utf-8")
    for command in re.findall(r"^mreps ((?:info|train|segment|edit) .*)$", page, re.MULTILINE):
        assert main(shlex.split(command)) == 0, command

    said = "".join(capsys.readouterr())
    assert re.search(r"```text\n.*?(planning: .*?)```", page, re.DOTALL)[1] in said
    masks = read_masks("reviewed/day02/rtstruct.dcm", list(map(Organ, ROI_NAMES)), like=today.scan.grid)
    labels = read_masks("reviewed/day02", list(map(Organ, ROI_NAMES)))
    assert min(clinic.dice(masks[name].array, labels[name].array) for name in ROI_NAMES) > 0.98
    assert (
        min(clinic.dice(masks[name].array, today.masks[name].array) for name in ("bladder", "prostate"))
        > 0.85
    )
    assert len(read_prior("patient.mprior").cohort.samples) == 2
    assert all(path.read_bytes() == data for path, data in inputs.items())
    with zipfile.ZipFile("patient.mprior") as prior:
        kept = [prior.read(name) for name in prior.namelist()]
    kept += [said.encode(), *(path.read_bytes() for path in tmp_path.rglob("report.json"))]
    for private in (clinic.PATIENT_ID, "ller^J", pydicom.dcmread(files[0]).SeriesInstanceUID):
        assert not any(private.encode() in data for data in kept)
