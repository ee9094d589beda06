import numpy as np
import pytest
from scipy import ndimage
from support.shapes import ball, mask_where

from mreps.base.errors import InputError
from mreps.imaging.cleaning import organ_mask
from mreps.imaging.masks import is_cut
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume

WHOLE = mask_where(ball)


def dice(mask, truth=WHOLE):
    found = mask.resampled(truth.grid, order=0, outside=0).array > 0
    return 2 * np.sum(found & truth.array) / (mask.array.sum() + truth.array.sum())


@pytest.mark.parametrize("order", "CF")
def test_a_clean_mask_is_only_cropped(order):
    organ, notes = organ_mask(WHOLE.with_array(WHOLE.array.astype(np.uint8, order)))
    assert dice(organ) == 1 and not notes and organ.array.shape == (45, 29, 21)


@pytest.mark.parametrize(
    ("inside", "note", "least"),
    [
        (lambda *p: ball(*p) & ~ball(*p, (4, 4, 4)), "0.25 mL of cavities", 1),
        (lambda x, y, z: ball(x, y, z) & (x**2 + y**2 > 5), "mL of cavities or tunnels", 0.999),
        (lambda x, y, z: ball(x, y, z) & ((x - z) ** 2 + y**2 > 5), "mL of cavities or tunnels", 0.995),
        (lambda x, y, z: ball(x, y, z) | ((x == 25) & (y == 17) & (z > 9)), "5 stray voxels", 1),
        (lambda x, y, z: ball(x, y, z) & (x % 3 == 0), "24 skipped slices", 0.98),
        (lambda x, y, z: ball(x, y, z) & (z != 2), "1 skipped slices", 0.99),
    ],
)
def test_faults_are_mended_and_reported_once(inside, note, least):
    organ, notes = organ_mask(mask_where(inside))
    assert dice(organ) >= least and len(notes) == 1 and note in notes[0]
    again, notes = organ_mask(organ)
    assert np.array_equal(again.array, organ.array) and not notes


def test_a_dent_is_not_filled():
    dented = mask_where(lambda *p: ball(*p) & ~ball(*p, (4, 4, 4), (0, 0, 8)))
    assert dice(organ_mask(dented)[0], dented) == 1


def test_discs_that_do_not_overlap_are_joined():
    discs = mask_where(lambda x, y, z: np.isin(z, [-6, 0, 6]) & ((x - 2 * z) ** 2 + y**2 < 25))
    organ, _ = organ_mask(discs)
    slanted = mask_where(lambda x, y, z: (abs(z) <= 6) & ((x - 2 * z) ** 2 + y**2 < 25))
    assert ndimage.label(organ.array)[1] == 1 and dice(organ, slanted) > 0.95


@pytest.mark.parametrize("centres", [(-12, 12), (-18, 0, 18)])
def test_large_separate_parts_are_questioned(centres):
    blobs = mask_where(lambda *p: np.any([ball(*p, (6, 6, 6), (x, 0, 0)) for x in centres], axis=0))
    with pytest.raises(InputError, match="two large parts"):
        organ_mask(blobs)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (WHOLE.with_array(np.zeros((4, 4, 4), bool)), "empty"),
        (Volume(WHOLE.array, affine(np.eye(3) / 1000)), "spacing is in millimetres"),
        (mask_where(lambda *p: ball(*p, (1.1, 1.1, 1.1))), "only 7 voxels"),
    ],
)
def test_unusable_masks_are_refused(mask, message):
    with pytest.raises(InputError, match=message):
        organ_mask(mask)


@pytest.mark.parametrize(("reach", "cut"), [((26, 18, 5), True), ((19, 18, 14), False), ((19, 11, 7), False)])
def test_only_a_broad_contact_with_the_edge_is_a_cut(reach, cut):
    organ, notes = organ_mask(mask_where(ball, reach))
    assert is_cut(organ) == cut == any("runs off" in note for note in notes)
    assert is_cut(organ_mask(organ)[0]) == cut
