"""Organs that overlap do so in every label file of a result's folder."""

import numpy as np
import pydicom
from support import clinic
from support.clinic import Organ
from support.results import GRID, SCAN, ball, mask, organ_of, ring, slab

from mreps.io.dicom.choosing import find_series
from mreps.io.labels.masks import read_masks
from mreps.segmentation.result import Result
from mreps.workflows.segmentation import Segmentation, paint_in, saved


def test_each_format_holds_both_organs_whole_and_paint_on_the_whole_mask_counts(tmp_path):
    target = organ_of(slab(), scale=0.6, shift=(15, 0, 0), contours=(ring(0, 5, 5),))
    done = Segmentation.of(
        "a", Result({"bladder": organ_of(slab()), "ptv": target}, overlapping=(("bladder", "ptv"),)), SCAN
    )
    series, folder = find_series(clinic.save_series(tmp_path / "ct", SCAN.image)), tmp_path / "a"
    done, notes = saved(done, folder, ["nifti", "rtstruct", "dicom-seg"], series, {})
    assert np.count_nonzero(done.masks["bladder"].array & done.masks["ptv"].array) > 1000
    whole = folder / "segmentation.bladder.nii.gz"
    for file in ("segmentation.seg.nrrd", "rtstruct.dcm", "segmentation.dcm", whole.name):
        found = read_masks(folder / file, [Organ("bladder", 1)], like=GRID, drawn_on=series)["bladder"]
        assert clinic.dice(found.array, done.masks["bladder"].array) > 0.999
    assert any(whole.name in note for note in notes)
    rois = pydicom.dcmread(folder / "rtstruct.dcm").StructureSetROISequence
    assert [roi.ROIGenerationAlgorithm for roi in rois] == ["AUTOMATIC", "SEMIAUTOMATIC"]
    painted = mask(done.masks["bladder"].array | ball((0, 15, 0), 3))
    clinic.save(whole, painted)
    assert {name: one.array.sum() for name, one in paint_in(done).items()} == {"bladder": painted.array.sum()}
