"""The clinician's panel, by clicks: the ways to start, and what can go wrong."""

import json
import os
import shutil
import signal
import sys

import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation
from support import clinic
from support.align import reordered
from support.panels import (
    SEGMENTATION,
    add_image,
    add_segmentation,
    dice,
    draw,
    jump,
    node_names,
    outline,
    press,
    put_under,
    ras,
    reopen_scene,
    run_tutorial_script,
    segment_array,
    settle,
    slicer,
    train_briefly,
)

import mreps
from mreps.imaging.transforms import affine
from mreps.io.images.scans import write_volume
from mreps.io.labels.masks import read_masks
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.segmentation.cohort import Organ
from mreps_slicer.jobs.example import new_day


def heights(panel, organ):
    return slicer.util.arrayFromModelPoints(panel.state.review.models[organ])[:, 2]


def gaps(model, surface):
    return np.abs(surface.heights(ras(slicer.util.arrayFromModelPoints(model)))[0])


def test_from_sample_data_to_a_good_result_in_two_clicks(user, tmp_path, monkeypatch):
    from slicerhost import sample_data

    user.load(SEGMENTATION)
    source = sample_data.sources["Pelvis phantom to segment"]
    panel = slicer.util.getModuleWidget("MRepSegmentation").panel
    train_briefly(panel)
    source.customDownloader(source)
    settle(user, panel)
    assert panel.ui.startCombo.currentText == "Bones (no drawing)"
    assert (
        slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")[0].GetBackgroundVolumeID()
        == panel.state.image.GetID()
    )
    press(user, panel, panel.ui.segmentButton)

    for organ, truth in new_day().masks.items():
        assert dice(panel, organ, truth) > 0.88
    segment = panel.state.review.node.GetSegmentation().GetNthSegment(1)
    assert segment.GetName() == "Prostate" and "SCT^41216001^Prostate" in segment.GetTerminology()
    display = panel.state.review.models["bladder"].GetDisplayNode()
    assert (display.GetActiveScalarName(), display.GetVisibility2D()) == ("doubt", True)
    assert [node.GetTitleText() for node in slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode")] == [
        "Doubt"
    ]
    assert isinstance(panel.logic, sys.modules["MRepSegmentation"].MRepSegmentationLogic)
    sys.modules["MRepSegmentation"].MRepSegmentationTest().runTest()
    monkeypatch.chdir(tmp_path)
    run_tutorial_script("segmentation-panel.md")
    assert (tmp_path / "results/phantom/segmentation.nii.gz").is_file()


def test_a_button_that_cannot_run_says_why(user, day, tmp_path):
    panel = user.open(SEGMENTATION).panel
    ui = panel.ui
    assert not ui.segmentButton.enabled and "Load an image" in ui.hintLabel.text
    add_image(day.scan.image)
    settle(user, panel)
    assert "three contours" in ui.segmentButton.toolTip and "Name the organ" in ui.drawButton.toolTip
    (tmp_path / "cut.mprior").write_bytes(b"PK")
    ui.priorPath.currentPath = str(tmp_path / "cut.mprior")
    settle(user, panel)
    assert "damaged" in ui.statusLabel.text and "can be read" in ui.hintLabel.text
    disabled = [w for w in vars(ui).values() if w.className() == "QPushButton" and not w.enabled]
    assert len(disabled) > 10 and all(button.toolTip.startswith("<p>") for button in disabled)
    ui.priorPath.currentPath = ""
    settle(user, panel)
    assert not panel.complaining and "three contours" in ui.segmentButton.toolTip


def test_a_priors_path_counts_at_every_key_and_not_only_when_it_is_valid(user, ready):
    ui = ready.ui
    assert ui.segmentButton.enabled
    ui.priorPath.currentPath = ui.priorPath.currentPath[:-1]
    settle(user, ready)
    assert not ui.segmentButton.enabled and "no such file" in ui.priorLabel.text


def test_reload_leaves_a_live_panel_with_the_same_choices(user, ready, day):
    prior = ready.state.prior
    slicer.util.reloadScriptedModule("MRepSegmentation")
    panel = slicer.util.getModuleWidget("MRepSegmentation").panel
    settle(user, panel)
    assert panel is not ready and (panel.state.prior, panel.state.image.GetName()) == (prior, "CT")
    panel.ui.organsEdit.text = "prostate"
    ready.ui.priorPath.currentPath = ""  # the old form lives on, hidden, and must store nothing
    assert panel.logic.getParameterNode().GetParameter("organsEdit") == '"prostate"'
    press(user, panel, panel.ui.segmentButton)
    assert dice(panel, "prostate", day.masks["prostate"]) > 0.85


def test_the_result_is_the_commands_on_an_oblique_mirrored_grid_under_a_transform(user, ready, day, tmp_path):
    turn = affine(Rotation.from_euler("xz", [6, -8], degrees=True).as_matrix())
    image = reordered(day.scan.image, (1, 0, 2), (False, False, False)).transformed(turn)
    chosen, last = add_image(image, "Chosen"), add_image(pelvis_day(6, spacing=COARSE).scan.image, "Last")
    put_under(chosen, shift=(20, -7, 3))
    ready.ui.imageSelector.setCurrentNode(chosen)
    press(user, ready, ready.ui.segmentButton)
    write_volume(tmp_path / "a.nrrd", image.transformed(affine(shift=ras([20, -7, 3]))))
    command = mreps.segment(tmp_path / "a.nrrd", ready.state.prior).only
    assert ready.logic.reviews(last) == []
    for name, organ in command.organs.items():
        points = slicer.util.arrayFromModelPoints(ready.state.review.models[name])
        assert np.abs(organ.surface.heights(ras(points))[0]).max() < 0.01
        assert (
            segment_array(ready.state.review.node, name.capitalize(), chosen) == command.masks[name].array
        ).all()
    put_under(chosen, shift=(0, 0, 9))
    with pytest.raises(mreps.InputError, match="has been moved"):
        ready.logic.edit(ready.state.review, [0, 0, 0]).wait()


@pytest.mark.parametrize("with_prior", [True, False])
def test_the_panel_leads_through_three_contours(user, ready, day, with_prior):
    ui, truth = ready.ui, day.masks["prostate"]
    if with_prior:
        ui.organsEdit.text = "prostate"
        user.choose(ui.startCombo, "Three contours")
    else:
        ui.priorPath.currentPath = ""
    ui.organCombo.setEditText("prostate")
    user.click(ui.drawButton)
    for share, place in (0.85, "top"), (0.5, "middle"), (0.15, "bottom"):
        assert place in ui.hintLabel.text and not slicer.util.getNodes("prostate start")
        draw(user, ready, outline(truth, share))
    start = slicer.util.arrayFromModelPoints(slicer.util.getNode("prostate start"))
    assert ras(start.mean(axis=0)) == pytest.approx(clinic.centroid(truth), abs=3)
    press(user, ready, ui.segmentButton)
    assert list(ready.state.review.models) == ["prostate"] and not slicer.util.getNodes("prostate start")
    assert dice(ready, "prostate", truth) > 0.88


def test_a_contour_that_is_abandoned_or_crosses_itself_is_no_contour(user, ready, day):
    ui, ring = ready.ui, outline(day.masks["bladder"], 0.5)
    user.choose(ui.startCombo, "Three contours")
    before = node_names()
    user.click(ui.drawButton)
    draw(user, ready, ring[:2])
    assert node_names() == before and not ui.segmentButton.enabled
    user.click(ui.drawButton)
    draw(user, ready, ring[[0, 2, 8, 6]])
    press(user, ready, ui.segmentButton)
    assert "crosses itself" in ui.statusLabel.text
    user.click(ui.removeContourButton)
    assert node_names() == before


def test_painted_slices_start_it_and_are_left_as_they_were(user, ready, day):
    truth = day.masks["bladder"]
    levels = np.flatnonzero(truth.array.any(axis=(0, 1)))
    slices = truth.array & np.isin(np.arange(truth.grid.shape[2]), levels[[2, len(levels) // 2, -3]])
    painted = add_segmentation(ready.state.image, {"Segment_1": slices})
    user.choose(ready.ui.startCombo, "Painted slices")
    ready.ui.paintedSelector.setCurrentNode(painted)
    press(user, ready, ready.ui.segmentButton)
    assert "Segment_1" in ready.ui.statusLabel.text and ready.state.review is None
    painted.GetSegmentation().GetNthSegment(0).SetName("Urinary bladder")
    press(user, ready, ready.ui.segmentButton)
    assert dice(ready, "bladder", truth) > 0.93
    assert (segment_array(painted, "Urinary bladder", ready.state.image) == slices).all()


def test_names_stay_text_in_the_scene_and_in_paths(user, ready, day, tmp_path):
    ui, name, truth = ready.ui, '../<b>=1;%3A|"ä"', day.masks["prostate"]
    slices = truth.array & (np.arange(truth.grid.shape[2]) % 4 == 0)
    ui.priorPath.currentPath, ui.exportPath.currentPath = "", str(tmp_path / "out")
    user.choose(ui.startCombo, "Painted slices")
    ui.paintedSelector.setCurrentNode(add_segmentation(ready.state.image, {name: slices}))
    press(user, ready, ui.segmentButton)
    reopen_scene(tmp_path)
    settle(user, ready)
    ready.state.image.SetName("../CT")
    press(user, ready, ui.exportButton)
    (folder,) = (tmp_path / "out").iterdir()
    assert list(ready.state.review.models) == [name] and not ready.state.review.can_go(-1)
    assert clinic.dice(read_masks(folder, [Organ(name)])[name].array, truth.array) > 0.85


def test_stages_run_singly_and_compare_with_the_start(user, ready, day):
    ui, truth = ready.ui, day.masks["bladder"]
    ui.organsEdit.text = "Bladder"
    press(user, ready, ui.startStageButton)
    first, began = dice(ready, "bladder", truth), ready.state.review.outcome.organs["bladder"].surface
    for button in ui.objectStageButton, ui.atomStageButton:
        press(user, ready, button)
    assert dice(ready, "bladder", truth) > max(first, 0.93)
    user.choose(ui.compareCombo, "The start")
    assert (
        gaps(slicer.util.getNode("bladder start"), began).mean() < 0.2
    )  # the m-rep, and its solid on voxels
    user.click(ui.skeletonCheck)
    assert slicer.util.getNode("bladder spokes").GetPolyData().GetNumberOfLines() > 20


def test_a_tubes_ends_lie_flat_where_the_user_clicks(user, ready, day):
    ui, middle = ready.ui, clinic.centroid(day.masks["rectum"])
    ui.organsEdit.text = "rectum"
    user.choose(ui.tubeCombo, "rectum")
    user.click(ui.endsButton)
    jump(middle)
    for rise in 25, -20:
        user.click_slice("Yellow", ras(middle + [0, 0, rise]))
    press(user, ready, ui.segmentButton)
    levels = heights(ready, "rectum")
    assert [levels.min(), levels.max()] == pytest.approx(middle[2] + np.array([-20, 25]), abs=1)


def test_another_patient_is_refused_unless_asked_for(user, ready):
    ui = ready.ui
    ui.imageSelector.setCurrentNode(add_image(pelvis_day(1, patient=1, spacing=COARSE).scan.image))
    ui.organsEdit.text = "bladder"
    press(user, ready, ui.segmentButton)
    assert ui.otherPatientCheck.text in ui.statusLabel.text and ready.state.review is None
    user.click(ui.otherPatientCheck)
    press(user, ready, ui.segmentButton)
    assert list(ready.state.review.models) == ["bladder"]
    slicer.mrmlScene.Clear()
    settle(user, ready)
    assert not ui.otherPatientCheck.checked


def test_a_cancel_a_crash_and_a_closed_scene_leave_nothing_half_made(user, ready):
    ui, before = ready.ui, node_names()
    user.click(ui.segmentButton)
    assert ui.progressBar.visible and not ui.segmentButton.enabled
    press(user, ready, ui.cancelButton)
    assert (ui.statusLabel.text, ui.progressBar.visible, node_names()) == ("Cancelled.", False, before)
    user.click(ui.segmentButton)
    user.wait_until(lambda: ready.logic.runner.shown.message == "Aligning")
    os.kill(ready.logic.runner.process.pid, signal.SIGKILL)
    settle(user, ready)
    assert "worker process stopped" in ui.statusLabel.text and node_names() == before
    user.click(ui.segmentButton)
    slicer.mrmlScene.Clear()
    user.wait_until(lambda: not ready.logic.runner.process.busy)
    settle(user, ready)
    assert node_names() == [] and not ui.segmentButton.enabled


def test_a_folder_runs_and_is_stepped_through_by_key(user, ready, phantom_days, tmp_path):
    ui, images = ready.ui, tmp_path / "images"
    images.mkdir()
    for file in phantom_days.images[4:]:
        shutil.copy(file, images)
    (images / "day07.nii.gz").write_bytes(b"cut off")
    ui.imagesPath.currentPath, ui.resultsPath.currentPath = str(images), str(tmp_path / "out")
    ui.organsEdit.text = "bladder"
    press(user, ready, ui.batchButton)
    assert ready.folder.table.keys == ["day05", "day06", "day07"] and ready.state.image.GetName() == "day05"
    user.press("PgDown")
    settle(user, ready)
    assert ready.state.image.GetName() == "day06" and "day05" not in node_names()
    assert dice(ready, "bladder", pelvis_day(6, spacing=COARSE).masks["bladder"]) > 0.93
    user.press("PgDown")
    assert "damaged" in ui.statusLabel.text
    boundary, *skeleton = user.drop(tmp_path / "out/day06/bladder.mrep.json")
    assert gaps(boundary, ready.state.review.outcome.organs["bladder"].surface).max() < 3.1
    assert [node.GetName() for node in skeleton] == ["Bladder sheet", "Bladder atoms", "Bladder spokes"]
    (tmp_path / "cut.mrep.json").write_text("{")
    with pytest.raises(RuntimeError, match="damaged"):
        user.drop(tmp_path / "cut.mrep.json")


def test_rtstruct_refers_to_the_images_own_series_even_under_a_transform(
    user, ready, day, tmp_path, monkeypatch
):
    ui = ready.ui
    files = clinic.save_series(tmp_path / "ct", day.scan.image)
    clinic.save_series(tmp_path / "other", pelvis_day(6, spacing=COARSE).scan.image)
    put_under(ready.state.image, shift=(20, 0, 5))
    ui.organsEdit.text, ui.exportPath.currentPath = "prostate", str(tmp_path / "out")
    press(user, ready, ui.segmentButton)
    user.choose(ui.formatCombo, "DICOM RT Structure Set")
    assert "DICOM files" in ui.exportButton.toolTip
    ui.seriesPath.currentPath = str(tmp_path / "other")
    press(user, ready, ui.exportButton)
    assert "not this image" in ui.statusLabel.text and not (tmp_path / "out").exists()
    by_uid = {pydicom.dcmread(file).SOPInstanceUID: str(file) for file in files}
    monkeypatch.setattr(
        slicer, "dicomDatabase", type("Database", (), {"fileForInstance": by_uid.get}), raising=False
    )
    ready.state.image.SetAttribute("DICOM.instanceUIDs", " ".join(by_uid))
    press(user, ready, ui.exportButton)
    written = tmp_path / "out/CT/rtstruct.dcm"
    mask = read_masks(written, [Organ("prostate")], like=day.scan.grid)["prostate"]
    assert (
        clinic.dice(mask.array, segment_array(ready.state.review.node, "Prostate", ready.state.image)) > 0.98
    )
    frame = pydicom.dcmread(written).ReferencedFrameOfReferenceSequence[0].FrameOfReferenceUID
    assert frame == pydicom.dcmread(files[0]).FrameOfReferenceUID
    assert json.loads((tmp_path / "out/CT/report.json").read_text())["organs"]["prostate"]["label"] == 2
    user.choose(ui.formatCombo, "DICOM Segmentation (SEG)")
    press(user, ready, ui.exportButton)
    seg = read_masks(tmp_path / "out/CT/segmentation.dcm", [Organ("prostate")], drawn_on=files[0])["prostate"]
    assert clinic.dice(seg.array, mask.array) > 0.995
