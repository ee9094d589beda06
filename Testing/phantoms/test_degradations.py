import numpy as np
import pytest
from scipy import ndimage
from support.clinic import centres

from mreps.imaging.transforms import apply
from mreps.phantoms.degradations import cone_beam, with_contrast, with_implant
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.phantoms.pelvis_body import FEMORAL_HEAD

DAY = pelvis_day(0, spacing=COARSE)
CLEAN = DAY.scan.image.array
PROSTATE = ndimage.binary_erosion(DAY.masks["prostate"].array)


def test_cone_beam_lies_low_and_has_a_shaded_rim_more_noise_and_a_small_field():
    values, points = cone_beam(DAY.scan).image.array, centres(DAY.scan.grid) - DAY.scan.grid.centre
    seen, radial = values != -1000, np.hypot(points[..., 0], points[..., 1])
    change, soft = values - CLEAN, seen & (np.abs(CLEAN) < 150)
    assert radial[seen].max() == pytest.approx(125, abs=3)
    assert np.abs(points[seen, 2]).max() <= 87.5
    assert np.median(change[soft & (radial < 60)]) == pytest.approx(-200, abs=90)
    assert change[soft & (radial > 110)].std() > 2 * change[soft & (radial < 60)].std()
    assert np.diff(values[PROSTATE]).std() > 1.8 * np.diff(CLEAN[PROSTATE]).std()


@pytest.mark.parametrize("share", [1, 0.5])
def test_contrast_brightens_its_share_of_the_bladder_alone(share):
    bladder = DAY.masks["bladder"]
    bright = with_contrast(DAY.scan, bladder, share=share).image.array - CLEAN > 150
    assert bright[bladder.array].mean() == pytest.approx(share, abs=0.08)
    assert not bright[~bladder.array].any()


def test_an_implant_is_metal_and_streaks_the_prostate_and_not_the_slices_above():
    head = apply(DAY.pose, np.array(FEMORAL_HEAD[:3]))
    image = with_implant(DAY.scan, head).image
    assert image.sample(head[None]) == 3000
    assert np.abs(image.array - CLEAN)[PROSTATE].mean() > 15
    assert np.abs(image.array - CLEAN)[..., -10:][CLEAN[..., -10:] > -900].max() == 0
