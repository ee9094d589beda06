"""Reviewing a result: patches, mending, undo, painting, saving, and the prior that grows."""

import numpy as np
import pytest
from support import clinic
from support.days import day
from support.panels import (
    add_image,
    add_series,
    cells,
    jump,
    node_names,
    press,
    ras,
    reopen_scene,
    segment_array,
    settle,
    slicer,
    train_briefly,
)

import mreps
from mreps.imaging.surface import Surface
from mreps.io.labels.masks import read_masks
from mreps.io.stored.result_folders import read_report
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.segmentation.cohort import Organ

ARROW, CROSS = 0, 2  # Qt's cursor shapes


@pytest.fixture
def panel(user, ready):
    ready.ui.organsEdit.text = "bladder, prostate"
    press(user, ready, ready.ui.segmentButton)
    return ready


def surface(panel, organ="bladder"):
    """The model as the scene has it."""
    points = slicer.util.arrayFromModelPoints(panel.state.review.models[organ])
    return Surface(ras(points), panel.state.review.outcome.organs[organ].surface.triangles)


def gap(panel, point):
    return abs(surface(panel).heights(np.array([point]))[0][0])


def outside(panel, mm, side=1):
    """Return a point beside the bladder, with the slices brought to it."""
    points = surface(panel).vertices
    point = points[(side * points[:, 0]).argmax()] + [side * mm, 0, 0]
    jump(point)
    return point


def keys(user, panel, *strokes):
    for stroke in strokes:
        user.press(stroke)
        settle(user, panel)


def paint(panel, centre, radius=7):
    """Add a ball to the bladder's segment, as Segment Editor's brush does; return the ball."""
    node, grid = panel.state.review.node, panel.state.review.grid
    ball = np.linalg.norm(clinic.centres(grid) - centre, axis=-1) < radius
    painted = segment_array(node, "Bladder", panel.state.image) | ball
    key = node.GetSegmentation().GetSegmentIdBySegmentName("Bladder")
    slicer.util.updateSegmentBinaryLabelmapFromArray(painted.T.astype(np.uint8), node, key, panel.state.image)
    return ball


def clear_patches(user, panel):
    while panel.state.review.outcome.flags:
        keys(user, panel, "N", "O")


def test_a_click_moves_the_boundary_and_keys_undo_and_redo_it(user, panel):
    before, voxels = (
        surface(panel).vertices,
        segment_array(panel.state.review.node, "Bladder", panel.state.image),
    )
    point = outside(panel, 6)
    user.click_slice("Red", ras(point))
    settle(user, panel)
    assert gap(panel, point) > 5, "without a tool, a click does nothing"
    keys(user, panel, "E")
    user.click_slice("Red", ras(point))
    settle(user, panel)
    assert gap(panel, point) < 1.5 and user.cursor("Red") == CROSS
    assert segment_array(panel.state.review.node, "Bladder", panel.state.image).sum() > voxels.sum()
    keys(user, panel, "Ctrl+Z")
    assert (surface(panel).vertices == before).all() and not panel.ui.undoButton.enabled
    assert (segment_array(panel.state.review.node, "Bladder", panel.state.image) == voxels).all()
    keys(user, panel, "Ctrl+Y")
    assert gap(panel, point) < 1.5
    slicer.util.selectModule("Data")
    keys(user, panel, "Ctrl+Z")
    user.click_slice("Red", ras(outside(panel, 6, side=-1)))
    assert panel.logic.runner.idle and gap(panel, point) < 1.5, "keys and clicks belong to the open module"
    assert user.cursor("Red") == ARROW
    slicer.util.selectModule("MRepSegmentation")
    press(user, panel, panel.ui.segmentButton)
    assert "earlier result is kept" in panel.ui.statusLabel.text and len(panel.logic.reviews()) == 2
    press(user, panel, panel.ui.segmentButton)
    assert len(panel.logic.reviews()) == 2, "a result that the user has not touched is replaced"


def test_the_surface_follows_a_drag_which_is_one_step_and_a_drawn_stretch(user, panel):
    before, (edge, half, end) = surface(panel).vertices, (outside(panel, mm) for mm in (0, 4, 8))
    user.click(panel.ui.pullButton)
    user.mouse("Red", ras(edge), "LeftButtonPress")
    user.mouse("Red", ras(half))
    settle(user, panel)
    assert gap(panel, half) < 1.5
    user.mouse("Red", ras(end), "LeftButtonRelease")
    settle(user, panel)
    assert gap(panel, end) < 1.5
    press(user, panel, panel.ui.undoButton)
    assert (surface(panel).vertices == before).all()
    keys(user, panel, "D")
    stretch = half + np.outer(np.linspace(-10, 10, 9), [0, 1, 0])
    user.mouse("Red", ras(stretch[0]), "LeftButtonPress")
    for point in stretch[1:]:
        user.mouse("Red", ras(point))
    user.mouse("Red", ras(stretch[-1]), "LeftButtonRelease")
    settle(user, panel)
    assert max(gap(panel, point) for point in stretch) < 1.5 and not panel.ui.pullButton.checked


def test_patches_follow_the_tolerance_centre_the_slices_and_can_be_marked_fine(user, panel):
    ui = panel.ui
    ui.toleranceBox.value = 0.5
    settle(user, panel)
    flags = panel.state.review.outcome.flags
    assert ui.patchTable.rowCount == len(flags) > 0 and "each flagged patch" in ui.acceptButton.toolTip
    user.click_row(ui.patchTable, len(flags) - 1)
    for name in "Red", "Green", "Yellow":
        plane = slicer.app.layoutManager().sliceWidget(name).mrmlSliceNode().GetSliceToRAS()
        assert slicer.util.arrayFromVTKMatrix(plane)[:3, 3] == pytest.approx(ras(flags[-1].patch.centre))
    assert flags[-1].patch.reason in ui.reasonLabel.text
    press(user, panel, ui.fineButton)
    outcome = panel.state.review.outcome  # an organ lists its worst few, so another may take the place
    assert not outcome.organs[flags[-1].organ].flagged[flags[-1].patch.vertices].any()
    assert ui.patchTable.rowCount == len(outcome.flags) <= len(flags)
    ui.toleranceBox.value = 15
    settle(user, panel)
    assert "No patch is flagged" in ui.verdictLabel.text and ui.acceptButton.enabled
    keys(user, panel, "Ctrl+Z")
    assert ui.toleranceBox.value == 0.5


def test_painting_is_fitted_in_before_an_edit_and_before_export(user, panel, tmp_path):
    ball = paint(panel, outside(panel, 0))
    panel.logic.edit(panel.state.review, ras(outside(panel, 4, side=-1))).wait()
    assert segment_array(panel.state.review.node, "Bladder", panel.state.image)[ball].mean() > 0.85
    points = surface(panel).vertices
    second = paint(panel, points[points[:, 2].argmax()])
    panel.ui.exportPath.currentPath = str(tmp_path / "out")
    press(user, panel, panel.ui.exportButton)
    written = read_masks(tmp_path / "out/CT", [Organ("bladder")])["bladder"].array
    assert written[ball].mean() > 0.85 and written[second].mean() > 0.85
    assert (written == segment_array(panel.state.review.node, "Bladder", panel.state.image)).all()
    segmentation = panel.state.review.node.GetSegmentation()
    segmentation.RemoveSegment(segmentation.GetSegmentIdBySegmentName("Prostate"))
    press(user, panel, panel.ui.exportButton)
    assert [file.name for file in (tmp_path / "out/CT").glob("*.mrep.json")] == ["bladder.mrep.json"]


def test_the_volumes_are_the_reports_and_an_export_asks_before_it_loses_anothers_edit(
    user, panel, tmp_path, monkeypatch
):
    ui, folder = panel.ui, tmp_path / "out/CT"
    ui.exportPath.currentPath = str(folder.parent)
    press(user, panel, ui.exportButton)
    volumes = [organ["volume_ml"] for organ in read_report(folder)["organs"].values()]
    shown = {row[0]: row[3] for row in cells(ui.organTable)}
    assert shown == {"Bladder": f"{volumes[0]:.1f}", "Prostate": f"{volumes[1]:.1f}"}
    mreps.edit(folder, day(5).scan, "bladder", points=outside(panel, 4), out=folder.parent)
    press(user, panel, ui.exportButton)
    assert "Nothing was written" in ui.statusLabel.text and read_report(folder)["organs"]["bladder"]["edits"]
    with pytest.raises(mreps.Occupied):
        panel.logic.export(panel.state.review, folder).wait()
    monkeypatch.setattr(slicer.util, "confirmOkCancelDisplay", lambda text: "with edits" in text)
    press(user, panel, ui.exportButton)
    assert "Written" in ui.statusLabel.text and not read_report(folder)["organs"]["bladder"]["edits"]


def test_days_that_slicer_names_alike_get_folders_of_their_own(user, ready, tmp_path):
    ready.ui.organsEdit.text, ready.ui.exportPath.currentPath = "prostate", str(tmp_path / "out")
    for number, date in (4, ""), (5, ""), (6, "20240305"), (5, ""):
        ready.ui.imageSelector.setCurrentNode(add_series(day(number).scan.image, "2: Pelvis", date))
        press(user, ready, ready.ui.startStageButton)
        press(user, ready, ready.ui.exportButton)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "2 Pelvis",
        "2 Pelvis-2",
        "20240305 2 Pelvis",
    }


def test_painting_is_lost_neither_during_an_edit_nor_when_it_cannot_be_fitted(user, panel):
    edit = panel.logic.edit(panel.state.review, ras(outside(panel, 4, side=-1)))
    ball = paint(panel, outside(panel, 0))
    edit.wait()
    assert segment_array(panel.state.review.node, "Bladder", panel.state.image)[ball].mean() > 0.85
    island = paint(panel, outside(panel, 30))
    keys(user, panel, "Ctrl+Z")
    assert (
        panel.complaining
        and segment_array(panel.state.review.node, "Bladder", panel.state.image)[island].all()
    )
    press(user, panel, panel.ui.segmentButton)
    kept = panel.logic.reviews()[0]
    assert (
        kept is not panel.state.review
        and segment_array(kept.node, "Bladder", panel.state.image)[island].all()
    )
    slicer.mrmlScene.RemoveNode(panel.state.review.node)
    settle(user, panel)
    assert panel.state.review is kept and kept.models["bladder"].GetDisplayVisibility()


def test_a_saved_scene_reopens_with_its_edits_and_its_unfitted_painting(user, panel, tmp_path):
    first = outside(panel, 5)
    panel.logic.edit(panel.state.review, ras(first)).wait()
    points = surface(panel).vertices
    ball, prior, names = paint(panel, points[points[:, 2].argmax()]), panel.state.prior, node_names()
    add_image(pelvis_day(6, spacing=COARSE).scan.image, "Another")
    reopen_scene(tmp_path)
    settle(user, panel)
    assert (panel.state.image.GetName(), panel.state.prior, node_names()) == (
        "CT",
        prior,
        sorted([*names, "Another"]),
    )
    assert panel.state.review.models["bladder"].GetDisplayNode().GetColorNode().GetNumberOfColors() > 1
    second = outside(panel, 5, side=-1)
    keys(user, panel, "E")
    user.click_slice("Red", ras(second))
    settle(user, panel)
    assert gap(panel, first) < 1.5 and gap(panel, second) < 1.5
    assert segment_array(panel.state.review.node, "Bladder", panel.state.image)[ball].mean() > 0.85


def test_accept_adds_the_day_once_and_it_can_be_taken_out(user, panel):
    ui = panel.ui
    train_briefly(panel)
    clear_patches(user, panel)
    press(user, panel, ui.acceptButton)
    assert len(mreps.load_prior(panel.state.prior).cohort.samples) == 5 and "5 scans" in ui.priorLabel.text
    press(user, panel, ui.acceptButton)
    assert "already" in ui.statusLabel.text
    point = outside(panel, 4)
    panel.logic.edit(panel.state.review, ras(point)).wait()
    assert gap(panel, point) < 1.5, "a result can still be mended once its prior has grown"
    press(user, panel, ui.takeOutButton)
    assert len(mreps.load_prior(panel.state.prior).cohort.samples) == 4 and "4 scans" in ui.priorLabel.text


def test_the_warp_from_another_day_carries_its_organ_onto_this_one(user, panel):
    first, source = panel.state.review, surface(panel).vertices
    panel.ui.imageSelector.setCurrentNode(add_image(pelvis_day(6, spacing=COARSE).scan.image, "Next"))
    press(user, panel, panel.ui.segmentButton)
    assert not first.models["bladder"].GetDisplayVisibility()
    panel.ui.warpSelector.setCurrentNode(first.node)
    press(user, panel, panel.ui.warpButton)
    warp = slicer.util.getNode("CT to Next").GetTransformToParent()
    moved = ras([warp.TransformPoint(point) for point in ras(source[::20])])
    before, after = (np.abs(surface(panel).heights(points)[0]).mean() for points in (source[::20], moved))
    assert after < 1 < before
