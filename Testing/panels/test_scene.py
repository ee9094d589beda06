"""The scene to and from the engine: RAS and LPS, any grid, parent transforms."""

from itertools import permutations, product

import numpy as np
import pytest
import vtk
from scipy.spatial.transform import Rotation
from support import clinic
from support.align import reordered
from support.panels import add_image, add_segmentation, add_series, put_under, ras, segment_array, slicer

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine

pytestmark = pytest.mark.usefixtures("user")
TURN = Rotation.from_euler("xy", [30, 30], degrees=True).as_matrix()


@pytest.fixture
def oblique():
    return clinic.ellipsoid(clinic.grid_round(spacing=(1.2, 1.2, 2.1), turn=TURN))


def test_a_segment_and_its_image_agree_in_all_48_axis_orders(oblique):
    from mreps_slicer.scene import segments, volumes

    for order, flips in product(permutations(range(3)), product([False, True], repeat=3)):
        mask = reordered(oblique, order, flips)
        image = add_image(clinic.ct_of(mask))
        node, grid = segments.add_segmentation(image, "S"), volumes.grid_of(image)
        key = segments.add_segment(node, "prostate", ["prostate"])
        segments.write_mask(node, key, mask.cropped(grid.box(clinic.ellipsoid_surface().vertices)), grid)
        assert (segment_array(node, "Prostate", image) == mask.array).all()
        assert clinic.centroid(segments.mask_of(node, key, grid)) == pytest.approx(clinic.centroid(oblique))
        slicer.mrmlScene.RemoveNode(node)


def test_a_surface_and_its_label_coincide_in_the_scene(oblique):
    from mreps_slicer.scene import models

    image, model = add_image(clinic.ct_of(oblique)), models.add_model("M", "")
    models.set_surface(model, clinic.ellipsoid_surface())
    node = add_segmentation(image, {})
    assert slicer.modules.segmentations.logic().ImportModelToSegmentationNode(model, node)
    assert clinic.dice(segment_array(node, "M", image), oblique.array) > 0.98
    points, normals = slicer.util.arrayFromModelPoints(model), model.GetPolyData().GetPointData().GetNormals()
    assert np.dot(points[0] - points.mean(axis=0), normals.GetTuple(0)) > 0


def test_linear_parents_are_honoured_on_images_segments_and_markups(oblique):
    from mreps_slicer.scene import markups, segments, volumes

    image = add_image(clinic.ct_of(oblique))
    drawn = add_segmentation(image, {"organ": oblique.array})
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint(ras(clinic.centroid(oblique)).tolist(), "middle")
    points.SetNthControlPointDescription(0, "5 mm")
    for node in image, drawn, points:
        put_under(put_under(node, affine(TURN)), shift=(20, 0, -5))
    expected = ras(TURN @ ras(clinic.centroid(oblique)) + [20, 0, -5])
    volume, marks = volumes.volume_of(image), markups.landmarks_of(points)
    assert clinic.centroid(volume.with_array(volume.array > 0)) == pytest.approx(expected)
    assert clinic.centroid(segments.masks_of(drawn, volume.grid)["organ"]) == pytest.approx(expected)
    assert (marks.names, marks.tolerances_mm[0]) == (("middle",), 5)
    assert marks.points[0] == pytest.approx(expected)


def test_a_warping_parent_is_refused_with_the_remedy(oblique):
    from mreps_slicer.scene import volumes

    image, parent = (
        add_image(clinic.ct_of(oblique)),
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode"),
    )
    parent.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    image.SetAndObserveTransformNodeID(parent.GetID())
    with pytest.raises(InputError, match="Harden transform"):
        volumes.scan_of([image])


def test_a_series_is_taken_as_it_lies_if_slicer_only_mended_its_rounded_positions(oblique):
    from mreps_slicer.scene import volumes

    image = add_series(clinic.ct_of(oblique), error_mm=0.1)
    assert volumes.grid_of(image).index_to_world == pytest.approx(oblique.index_to_world)
    put_under(image.GetParentTransformNode(), shift=(0, 0, 7))
    assert volumes.grid_of(image).centre == pytest.approx(oblique.grid.centre + [0, 0, 7])
    with pytest.raises(InputError, match="Harden transform"):
        volumes.grid_of(add_series(clinic.ct_of(oblique), error_mm=1))


def test_overlapping_segments_keep_their_overlap_and_other_segments_are_left_alone(oblique):
    from mreps_slicer.scene import segments, volumes

    image, shifted = add_image(clinic.ct_of(oblique)), np.roll(oblique.array, 4, axis=0)
    node = add_segmentation(image, {"mine": shifted})
    segments.write_mask(
        node, segments.add_segment(node, "bladder", ["bladder"]), oblique, volumes.grid_of(image)
    )
    counts = {name: mask.array.sum() for name, mask in segments.masks_of(node, oblique.grid).items()}
    assert counts == {"mine": shifted.sum(), "Bladder": oblique.array.sum()}


def test_a_segment_touches_its_masks_edge_only_where_it_runs_off_the_image():
    from mreps.imaging.masks import cut_faces
    from mreps_slicer.scene import segments

    whole = clinic.ellipsoid()
    cut = whole.cropped((*(slice(0, size) for size in whole.grid.shape[:2]), slice(0, 20)))
    node = add_segmentation(add_image(clinic.ct_of(cut)), {"organ": cut.array, "empty": cut.array & False})
    masks = segments.masks_of(node, cut.grid)
    assert list(masks) == ["organ"]
    assert cut_faces(masks["organ"].array).tolist() == [[False, False], [False, False], [False, True]]


def test_a_curve_is_the_one_that_slicer_draws_and_must_lie_on_one_slice():
    from mreps_slicer.scene import markups

    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode", "bladder top")
    slicer.util.updateMarkupsControlPointsFromArray(curve, clinic.circle(30, -10, 4, 12, count=6))
    drawn = slicer.util.arrayFromMarkupsCurvePoints(curve, world=True)[:-1]
    assert markups.contour_of(curve).points == pytest.approx(ras(drawn), abs=0.01)
    curve.SetNthControlPointPosition(2, 20, 0, 10)
    with pytest.raises(InputError, match="bladder top.*one slice"):
        markups.contour_of(curve)


def test_a_series_from_the_database_has_its_frame_until_it_is_moved(oblique, tmp_path, monkeypatch):
    from mreps.imaging.frames import frame_hash
    from mreps_slicer.scene import volumes

    image = clinic.ct_of(oblique)
    files, node = clinic.save_series(tmp_path, image, FrameOfReferenceUID="1.2.3"), add_image(image)
    assert volumes.scan_of([node]).frame is None
    database = type("Database", (), {"fileForInstance": {"7": str(files[0])}.get})
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    node.SetAttribute("DICOM.instanceUIDs", "7")
    assert volumes.scan_of([node]).frame == frame_hash("1.2.3")
    put_under(node, affine(shift=np.array([3.0, 0, 0])))
    assert volumes.scan_of([node]).frame is None
