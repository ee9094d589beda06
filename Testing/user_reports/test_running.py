"""Faults in running that users reported against other tools. Those of the panels are in `panels`."""

import tempfile

import pytest
from support import clinic
from support.clinic import Organ

import mreps
from mreps.base.errors import Cancelled, InputError
from mreps.cli import main
from mreps.io.images.scans import read_scan
from mreps.io.labels.masks import read_masks


def test_paths_with_spaces_and_other_scripts(tmp_path, monkeypatch, phantom_days, phantom_prior_file):
    """SimpleITK/SimpleITK#1255"""
    home = tmp_path / "Fälle 前列腺" / "day 1"
    (home / "temp").mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(home / "temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    with pytest.raises(InputError, match="holds no DICOM image series"):
        read_scan(home)
    scan = read_scan(phantom_days.images[-1])
    clinic.save_series(home / "CT ä", scan.image)
    words = [
        "segment",
        home / "CT ä",
        "--prior",
        phantom_prior_file,
        "--organ",
        "bladder",
        "--out",
        home / "aus ü",
    ]
    assert main([*map(str, words), "--format", "rtstruct", "--format", "nifti"]) == 0
    truth = read_masks(phantom_days.labels[-1], [Organ("bladder", 1)])["bladder"]
    for name in ("rtstruct.dcm", "segmentation.nii.gz", "segmentation.seg.nrrd"):
        found = read_masks(home / "aus ü" / "CT ä" / name, [Organ("bladder", 1)], like=scan.grid)["bladder"]
        assert clinic.dice(found.array, truth.array) > 0.9


def test_a_cancelled_fit_leaves_nothing_half_made_and_can_start_again(tmp_path):
    """lassoan/SlicerTotalSegmentator#10"""
    path, shares = clinic.save(tmp_path / "a.nrrd", clinic.ellipsoid()), []

    def cancel(share, message):
        if share > 0.2:
            raise Cancelled

    with pytest.raises(Cancelled):
        mreps.fit(path, "organ", out=tmp_path / "out", progress=cancel)
    assert not list((tmp_path / "out").glob("a/*"))
    again = mreps.fit(
        path, "organ", out=tmp_path / "out", progress=lambda share, message: shares.append(share)
    )
    assert again.only["organ"].dice > 0.95 and len(set(shares)) > 3
