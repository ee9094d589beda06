"""A course of treatment in the clinician's panel."""

import numpy as np
import pytest
from support.panels import press, ras, settle, slicer

from mreps.phantoms.pelvis import COARSE
from mreps.workflows.treatment.example import write_export


def test_a_course_is_followed_a_day_is_mended_and_kept_and_the_dose_is_shown(
    user, ready, tmp_path, monkeypatch
):
    ui, section, opened = ready.ui, ready.course, []
    write_export(tmp_path / "export", [5], COARSE)
    assert not ui.courseButton.enabled
    ui.patientPath.currentPath, ui.coursePath.currentPath = str(tmp_path / "export"), str(tmp_path / "out")
    ui.rolesEdit.text = "Rectum=warp; Body=skip; PTV=Prostate + 4"
    press(user, ready, ui.courseButton)
    assert (
        "1 of 1 scan counted" in ui.statusLabel.text
        and "PTV: made again: Prostate + 4" in ui.statusLabel.text
    )

    section.table.step(1)
    settle(user, ready)
    review, before = ready.state.review, (tmp_path / "out/organs.csv").read_text()
    assert ready.state.image.GetName() == "2024-03-10_0930"
    points = review.outcome.organs["prostate"].surface.vertices
    ready.logic.edit(review, ras(points[points[:, 0].argmax(), None] + [4, 0, 0]), organ="prostate").wait()
    settle(user, ready)
    press(user, ready, ui.exportButton)
    result = (tmp_path / "out/2024-03-10_0930/result.mresult").read_bytes()
    press(user, ready, ui.courseButton)
    assert (tmp_path / "out/2024-03-10_0930/result.mresult").read_bytes() == result
    assert (tmp_path / "out/organs.csv").read_text() != before
    assert ",counted,True," in (tmp_path / "out/days.csv").read_text()

    monkeypatch.setattr("webbrowser.open", opened.append)
    press(user, ready, ui.pageButton)
    assert opened == [(tmp_path / "out/course.html").as_uri()]
    press(user, ready, ui.doseButton)
    dose, layers = (
        slicer.util.getNode("Summed dose"),
        slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"),
    )
    assert np.max(slicer.util.arrayFromVolume(dose)) == pytest.approx(36.25 / 5, rel=0.03)
    assert {layer.GetForegroundVolumeID() for layer in layers} == {dose.GetID()}
    ui.imageSelector.setCurrentNode(review.channels[0])
    settle(user, ready)
    assert {layer.GetForegroundVolumeID() for layer in layers} == {None}
