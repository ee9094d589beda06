"""Folders such as `Müller`, the temporary one included. On Windows, ITK's paths are narrow."""

import locale
import tempfile

import numpy as np
import pydicom
import pytest
from support import clinic
from support.clinic import Organ

from mreps.io.images.scans import read_scan, write_volume
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import write_label_map, write_segments
from mreps.io.meshes import read_surface, write_surface

MASK = clinic.ellipsoid(clinic.grid_round(spacing=(8, 8, 8)))
CT = clinic.ct_of(MASK)


@pytest.fixture(params=["Müller", "Fälle 前列腺"])
def folder(request, tmp_path, monkeypatch):
    (tmp_path / request.param / "Temp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / request.param / "Temp"))
    before = locale.setlocale(locale.LC_CTYPE)
    yield tmp_path / request.param
    assert locale.setlocale(locale.LC_CTYPE) == before


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha", "nhdr", "mhd"])
def test_images_are_read_and_written_there(tmp_path, folder, ending):
    clinic.save(tmp_path / f"plain/a.{ending}", CT, compress=True)
    moved = (tmp_path / "plain").rename(folder / "Tag ü")
    assert np.array_equal(
        read_scan((moved / f"a.{ending}").rename(moved / f"é.{ending}")).image.array, CT.array
    )
    if ending in ("nii.gz", "nrrd"):
        write_volume(folder / f"größe.{ending}", CT)
        assert np.array_equal(read_scan(folder / f"größe.{ending}").image.array, CT.array)
        assert len(list(folder.iterdir())) == 3


def test_labels_and_surfaces_are_too(folder):
    write_segments(folder / "ü.seg.nrrd", {"Blase ü": MASK})
    write_label_map(folder / "ü.nii.gz", {"Blase ü": MASK}, {"Blase ü": 1})
    for name in ("ü.seg.nrrd", "ü.nii.gz"):
        assert np.array_equal(read_masks(folder / name, [Organ("Blase ü")])["Blase ü"].array, MASK.array)
    write_surface(folder / "ü.vtp", clinic.ellipsoid_surface())
    for path in (folder / "ü.vtp", clinic.save_surface(folder / "ü.stl", clinic.ellipsoid_surface())):
        assert read_surface(path).volume_mm3 == pytest.approx(clinic.ellipsoid_surface().volume_mm3)


def test_compressed_slices_pass_through_the_temporary_folder(folder):
    clinic.rewrite(
        clinic.save_series(folder / "ct", CT), lambda dataset: dataset.compress(pydicom.uid.RLELossless)
    )
    assert np.array_equal(read_scan(folder / "ct").image.array, CT.array)
    assert not any((folder / "Temp").iterdir())
