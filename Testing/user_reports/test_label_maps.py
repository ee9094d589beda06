"""Faults with label maps that users reported against other tools."""

import numpy as np
import pytest
from scipy import ndimage
from support import clinic
from support.clinic import Organ

import mreps
from mreps.base.errors import InputError
from mreps.cli import main
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import write_segments
from mreps.io.stored.result_folders import read_report

GRID = clinic.grid_round(spacing=(1.5, 1.5, 1.5))
MASK = clinic.ellipsoid(GRID)
OFFSETS = clinic.centres(GRID) - clinic.CENTRE


def fitted(tmp_path, mask, **options):
    """Return the fit of a mask saved as a file, and all that the user is told."""
    batch = mreps.fit(clinic.save(tmp_path / "a.nii.gz", mask), "organ", **options)
    return batch.only["organ"], " ".join(batch.notes.get("a", ()))


def truth_dice(fit):
    return clinic.dice_with_ellipsoid(fit.model.surface.fill(GRID))


def test_overlapping_segments_keep_their_overlap(tmp_path):
    """Project-MONAI/MONAILabel#766"""
    layers = [MASK.array, clinic.ellipsoid(GRID, clinic.CENTRE - 8).array]
    path = clinic.save_layers(tmp_path / "a.seg.nrrd", GRID, layers, [("Bladder", 0, 1), ("Prostate", 1, 1)])
    assert (layers[0] & layers[1]).any()
    with pytest.raises(InputError, match="several layers, by Bladder, Prostate"):
        read_masks(path, [Organ("organ", 1)])
    for _ in range(2):
        masks = read_masks(path, [Organ("bladder"), Organ("prostate")])
        assert np.array_equal([mask.array for mask in masks.values()], layers)
        write_segments(path, masks)


def test_fractional_labels_are_taken_only_when_their_meaning_is_plain(tmp_path):
    """MIC-DKFZ/nnUNet#1183"""

    def read(array, *organs):
        path = clinic.save(tmp_path / "a.nii.gz", MASK.with_array(array.astype(np.float32)))
        return [mask.array for mask in read_masks(path, organs).values()]

    halves = [MASK.array & (OFFSETS[..., 0] < 0), MASK.array & (OFFSETS[..., 0] >= 0)]
    for value in (10.92, 0.004):
        assert np.array_equal(read(MASK.array * value, Organ("a", 1)), [MASK.array])
    assert np.array_equal(read(halves[0] * 0.9999 + halves[1] * 2.0001, Organ("a", 1), Organ("b", 2)), halves)
    with pytest.raises(InputError, match="Threshold it"):
        read(ndimage.gaussian_filter(MASK.array * 1.0, 1), Organ("a", 1))


@pytest.mark.parametrize("axes", [[0, 1, 2], [0, 1]], ids=["cavity", "tunnel"])
def test_a_hole_is_filled_and_its_size_reported(tmp_path, axes):
    """NIRALUser/SPHARM-PDM#60"""
    hole = MASK.array & (np.linalg.norm(OFFSETS[..., axes], axis=-1) < 4)
    fit, told = fitted(tmp_path, MASK.with_array(MASK.array & ~hole))
    assert truth_dice(fit) > 0.97
    assert float(told.split(" mL")[0].split()[-1]) == pytest.approx(
        hole.sum() * GRID.voxel_mm3 / 1000, rel=0.2
    )


def test_specks_are_dropped_and_two_large_parts_are_kept_or_questioned(tmp_path):
    """SCIInstitute/ShapeWorks#2426"""
    specked = np.pad(MASK.array, [(0, 45), (0, 0), (0, 0)])
    specked[75, 20:25, 20] = True
    fit, told = fitted(tmp_path, Volume(specked, GRID.index_to_world))
    assert truth_dice(fit) > 0.97 and "5 stray voxels" in told
    pair = Volume(np.concatenate([MASK.array] * 2), GRID.index_to_world)
    both = fitted(tmp_path, pair)[0].model
    assert both.surface.volume_mm3 == pytest.approx(2 * fit.model.surface.volume_mm3, rel=0.02)
    with pytest.raises(InputError, match="two large parts.*Which is meant"):
        fitted(tmp_path, pair, most_figures=1)


def test_a_cut_face_is_not_taken_for_the_boundary(tmp_path):
    """SCIInstitute/ShapeWorks#2034"""
    last = int(GRID.index(clinic.CENTRE + [0, 0, 6])[2])
    seen = Volume(MASK.array[:, :, : last + 1], GRID.index_to_world)
    fit, told = fitted(tmp_path, seen)
    assert fit.cut and "runs off the image" in told
    assert fit.model.surface.vertices[:, 2].max() > seen.grid.corners[:, 2].max() + 1.5


def test_an_implausible_size_is_questioned(tmp_path):
    """SCIInstitute/ShapeWorks#2034"""
    with pytest.raises(InputError, match="spacing is in millimetres"):
        fitted(tmp_path, Volume(MASK.array, affine(np.eye(3) * 0.001)))


def test_skipped_slices_are_filled_from_the_command_line(tmp_path):
    """discourse.slicer.org/t/13998"""
    path = clinic.save(tmp_path / "a.nrrd", MASK.with_array(MASK.array & (np.arange(GRID.shape[2]) % 3 == 0)))
    assert main(["fit", str(path), "--organ", "organ", "--out", str(tmp_path / "out")]) == 0
    assert "skipped slices" in " ".join(read_report(tmp_path / "out/a")["organs"]["organ"]["notes"])
    assert clinic.dice_with_ellipsoid(read_masks(tmp_path / "out/a", [Organ("organ")])["organ"]) > 0.9


def test_contours_that_do_not_overlap_give_one_organ_through_all(tmp_path):
    """KitwareMedical/ITKContourInterpolation#85"""
    slices, x, y, z = [15, 21, 27], *np.moveaxis(clinic.centres(GRID) - GRID.world(np.full(3, 21)), -1, 0)
    rod = (np.hypot(x - z * 12 / 9, y) < 5) & (np.abs(z) < 12)
    discs = rod & np.isin(np.arange(GRID.shape[2]), slices)
    image = MASK.with_array(100 * rod + np.random.default_rng(0).normal(0, 10, GRID.shape))
    paths = clinic.save(tmp_path / "a.nrrd", image), clinic.save(tmp_path / "b.nrrd", MASK.with_array(discs))
    found = mreps.segment(paths[0], contours=paths[1], organs="rod=1").only.masks["rod"].array
    assert ndimage.label(found)[1] == 1
    assert min(clinic.dice(found[:, :, k], discs[:, :, k]) for k in slices) > 0.85
