"""Checking a segmentation from elsewhere, verdicts, and the clinic's registration."""

import numpy as np
import pydicom
from support import clinic
from support.panels import add_segmentation, cells, dice, jump, press, ras, segment_array, settle, slicer

from mreps.imaging.transforms import affine
from mreps.io.standards import cielab

CHECKING = "A segmentation, to check or mend"


def choose(user, panel, masks):
    node = add_segmentation(panel.state.image, masks, "Network")
    user.choose(panel.ui.startCombo, CHECKING)
    panel.ui.paintedSelector.setCurrentNode(node)
    settle(user, panel)
    return node


def test_a_segmentation_is_checked_as_it_is_and_a_failed_organ_waits_to_be_confirmed(user, ready, day):
    ui, astray = ready.ui, np.roll(day.masks["prostate"].array, 9, axis=0)
    source = choose(user, ready, {"Urinary bladder": day.masks["bladder"].array, "prostate": astray})
    press(user, ready, ui.checkButton)
    assert [row[:2] for row in cells(ui.organTable)] == [["Prostate", "failed"], ["Bladder", "good"]]
    assert ui.verdictLabel.text.startswith("Prostate: failed, because")
    assert "failed organ" in ui.acceptButton.toolTip and not ui.confirmButton.enabled
    node, image = ready.state.review.node, ready.state.image
    assert (segment_array(node, "Prostate", image) == astray).all()
    one, other = (np.array(cielab(node.GetSegmentation().GetNthSegment(n).GetColor())) for n in range(2))
    assert np.linalg.norm(one - other) > 30

    user.click_row(ui.organTable, 0)
    press(user, ready, ui.confirmButton)
    assert cells(ui.organTable)[0][1] == "failed, confirmed" and "failed organ" not in ui.acceptButton.toolTip
    press(user, ready, ui.undoButton)
    assert cells(ui.organTable)[0][1] == "failed"

    points = ready.state.review.outcome.organs["bladder"].surface.vertices
    point = points[points[:, 0].argmax()] + [6, 0, 0]
    jump(point)
    user.click(ui.pullButton)
    user.click_slice("Red", ras(point))
    settle(user, ready)
    assert abs(ready.state.review.outcome.organs["bladder"].surface.heights(point[None])[0][0]) < 1.5
    assert (segment_array(source, "Urinary bladder", image) == day.masks["bladder"].array).all()


def test_segment_drops_an_island_with_no_prior_and_an_empty_segmentation_is_refused(user, ready, day):
    ui, truth = ready.ui, day.masks["prostate"]
    ui.priorPath.currentPath = ""
    choose(user, ready, {"prostate": np.zeros_like(truth.array)})
    press(user, ready, ui.checkButton)
    assert "is empty" in ui.statusLabel.text and ready.state.review is None
    choose(user, ready, {"prostate": truth.array | np.roll(truth.array & np.roll(truth.array, 8, 1), 25, 0)})
    press(user, ready, ui.segmentButton)
    assert dice(ready, "prostate", truth) > 0.98


def test_a_registration_places_the_prior_on_a_series_from_the_database(
    user, ready, day, tmp_path, monkeypatch
):
    files = clinic.save_series(tmp_path / "ct", day.scan.image, FrameOfReferenceUID="1.2.4")
    by_uid = {pydicom.dcmread(file).SOPInstanceUID: str(file) for file in files}
    monkeypatch.setattr(
        slicer, "dicomDatabase", type("Database", (), {"fileForInstance": by_uid.get}), raising=False
    )
    ready.state.image.SetAttribute("DICOM.instanceUIDs", " ".join(by_uid))
    ready.state.image.GetImageData().Modified()
    ui = ready.ui
    ui.organsEdit.text = "prostate"
    for frame in "1.2.5", "1.2.4":
        ui.registrationPath.currentPath = str(
            clinic.save_registration(tmp_path / frame, "1.2.3", frame, affine())
        )
        press(user, ready, ui.segmentButton)
        assert ("does not link" in ui.statusLabel.text) == (frame == "1.2.5")
    assert dice(ready, "prostate", day.masks["prostate"]) > 0.85


def test_a_folder_is_checked_worst_first_and_its_table_follows_an_export(user, ready, day, tmp_path):
    ui, truth = ready.ui, day.masks["prostate"]
    for name, by in ("a", 0), ("b", 9):
        clinic.save(tmp_path / f"images/{name}.nrrd", day.scan.image)
        clinic.save(
            tmp_path / f"labels/{name}.nrrd", truth.with_array(np.roll(truth.array, by, 0) * np.uint8(2))
        )
    user.choose(ui.startCombo, CHECKING)
    for edit, name in (ui.imagesPath, "images"), (ui.contoursPath, "labels"), (ui.resultsPath, "out"):
        edit.currentPath = str(tmp_path / name)
    press(user, ready, ui.checkAllButton)
    assert [row[:2] for row in cells(ui.caseTable)] == [["b", "failed"], ["a", "good"]]
    ready.logic.confirm(ready.state.review, "prostate").wait()
    press(user, ready, ui.exportButton)
    assert ",True," in (tmp_path / "out/results.csv").read_text().splitlines()[-1]


def test_a_folder_of_labels_is_mended(user, ready, day, tmp_path):
    ui, truth = ready.ui, day.masks["prostate"]
    island = np.roll(truth.array & np.roll(truth.array, 8, 1), 25, 0)
    clinic.save(tmp_path / "images/a.nrrd", day.scan.image)
    clinic.save(tmp_path / "labels/a.nrrd", truth.with_array((truth.array | island) * np.uint8(2)))
    user.choose(ui.startCombo, CHECKING)
    ui.organsEdit.text = "prostate"
    ui.imagesPath.currentPath, ui.resultsPath.currentPath = str(tmp_path / "images"), str(tmp_path / "out")
    settle(user, ready)
    assert ui.batchButton.text == "Mend all" and "labels first" in ui.batchButton.toolTip
    ui.contoursPath.currentPath = str(tmp_path / "labels")
    press(user, ready, ui.batchButton)
    assert cells(ui.caseTable)[0][:2] == ["a", "good"]
    assert island.any() and dice(ready, "prostate", truth) > 0.99
