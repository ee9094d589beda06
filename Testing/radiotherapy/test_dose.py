"""Dose files, histograms and carried dose: against analytic cases, and against plastimatch."""

import csv

import numpy as np
import pydicom
import pytest
from support import clinic

from mreps.base.errors import InputError
from mreps.imaging.sections import outlines
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.dose import read_dose, write_dose
from mreps.io.labels.structure_sets import read_structures
from mreps.medial.warp import Warp
from mreps.radiotherapy.carrying import Fraction, dose_at
from mreps.radiotherapy.histograms import Histogram, points_within

RADIUS, SLOPE = 25.0, np.array([0.36, 0, 0.48])  # 0.6 Gy a mm
CT = clinic.grid_round(spacing=(1.0, 1.0, 2.0))
DOSE_GRID = clinic.grid_round(spacing=(2.5, 2.0, 3.0), reach=45)
DOSE = Volume(
    (50 + (clinic.centres(DOSE_GRID) - clinic.CENTRE) @ SLOPE).astype(np.float32), DOSE_GRID.index_to_world
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A ball in a dose that rises steadily, as DICOM."""
    folder = tmp_path_factory.mktemp("dose")
    ball = Volume(np.linalg.norm(clinic.centres(CT) - clinic.CENTRE, axis=-1) < RADIUS, CT.index_to_world)
    files = clinic.save_series(folder, clinic.ct_of(ball))
    contours = [one.points for k in range(CT.shape[2]) for one in outlines(ball, 2, k)]
    clinic.save_structure_set(folder / "RS.dcm", {"Ball": contours}, files[0])
    write_dose(folder / "RD.dcm", DOSE, find_series(folder), "1.2.3", "A slope")
    return folder


@pytest.fixture(scope="module")
def histogram(folder):
    points, volume = points_within(read_structures(folder / "RS.dcm", CT, print)[0].surface, CT)
    return Histogram(dose_at(read_dose(folder / "RD.dcm"), points), volume)


def cap_ml(gy):
    height = np.clip(RADIUS - (gy - 50) / 0.6, 0, 2 * RADIUS)
    return np.pi * height**2 * (RADIUS - height / 3) / 1000


def test_the_figures_of_a_ball_in_a_slope_are_the_analytic_ones(histogram):
    levels, whole = np.linspace(65, 35, 3000), cap_ml(0)
    exact = {
        "mean": 50,
        "D95": np.interp(0.95 * whole, cap_ml(levels), levels),
        "D2cc": np.interp(2, cap_ml(levels), levels),
        "V55Gy": 100 * cap_ml(55) / whole,
        "V75%": 100 * cap_ml(45) / whole,
    }
    assert {name: histogram.metric(name, 60) for name in exact} == pytest.approx(exact, rel=0.01)
    assert histogram.volume_ml == pytest.approx(whole, rel=0.01) and np.isnan(histogram.metric("D100cc"))
    assert histogram.metric("V110Gy", scale=0.5) == histogram.metric("V55Gy")
    with pytest.raises(InputError, match="no dose metric"):
        histogram.metric("V55")


def test_plastimatch_reads_the_dose_and_finds_the_same_histogram(folder, histogram, tmp_path):
    assert "Error" not in clinic.run("dciodvfy", folder / "RD.dcm")
    files = {kind: tmp_path / f"{kind}.nrrd" for kind in ("dose", "ss")}
    clinic.run(
        *("plastimatch", "convert", "--input", folder, "--output-dose-img", files["dose"]),
        *("--output-ss-img", files["ss"], "--output-ss-list", tmp_path / "list.txt"),
    )
    clinic.run(
        *("plastimatch", "dvh", "--input-ss-img", files["ss"], "--input-ss-list", tmp_path / "list.txt"),
        *("--input-dose", files["dose"], "--output-csv", tmp_path / "dvh.csv", "--cumulative"),
        *("--bin-width", "0.02", "--num-bins", "3500", "--normalization", "pct"),
    )
    gy, shares = np.array(list(csv.reader((tmp_path / "dvh.csv").read_text().splitlines()))[1:], float).T
    assert np.abs(histogram.share_with(gy) - shares).max() < 0.01
    theirs = np.interp([0.05, 0.5, 0.95], shares[::-1], gy[::-1])
    assert [histogram.metric(name) for name in ("D5", "D50", "D95")] == pytest.approx(theirs, rel=0.01)


def test_a_mirrored_dose_comes_back_as_it_was_and_a_relative_one_is_refused(folder, tmp_path):
    mirrored = DOSE.transformed(np.diag([1.0, 1, -1, 1]))
    write_dose(tmp_path / "RD.dcm", mirrored, find_series(folder), "", "")
    points = clinic.centres(mirrored.grid)
    assert read_dose(tmp_path / "RD.dcm").sample(points) == pytest.approx(mirrored.array, abs=2e-3)
    clinic.rewrite([tmp_path / "RD.dcm"], {"DoseUnits": "RELATIVE"})
    with pytest.raises(InputError, match="dose in Gy"):
        read_dose(tmp_path / "RD.dcm")


def test_a_clinics_dose_has_pydicoms_values(shared):
    path = shared / "data/more-formats/rtdose-pinnacle/1-1.dcm"
    stored, dose = pydicom.dcmread(path), read_dose(path)
    assert np.allclose(dose.array.T, stored.pixel_array * float(stored.DoseGridScaling), atol=1e-4)
    assert dose.index_to_world[:3, 3] == pytest.approx(stored.ImagePositionPatient)


def test_tissue_gets_the_dose_of_where_it_lay_in_the_beams_or_the_days_own():
    """The scanner's origin is 100 mm off, which the couch knows. The patient lies 5 mm too high."""
    couch, lay = affine(shift=np.array([100.0, 0, 0])), affine(shift=np.array([100.0, 0, 5]))
    warp = Warp(CT, np.zeros((3, *CT.shape), np.float32), lay)
    points = clinic.CENTRE + np.array([[0, 0, 0], [30, 0, 0]])
    assert Fraction(DOSE, warp, couch).at(points) == pytest.approx([52.4, 63.2], abs=1e-3)
    small = clinic.grid_round(clinic.CENTRE + [100, 0, 0], reach=12)
    own = Volume(np.full(small.shape, 48.0), small.index_to_world)
    assert Fraction(DOSE, warp, couch, own).at(points) == pytest.approx([48, 63.2], abs=1e-3)
