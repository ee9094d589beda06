"""The training panel, by clicks."""

import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import clinic
from support.panels import (
    SEGMENTATION,
    TRAINING,
    add_image,
    add_segmentation,
    dice,
    node_names,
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
from write_golden import TODAY

import mreps
from mreps.io.stored.prior_file import read_fitted
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.phantoms.subtle import second_channel_organ
from mreps.workflows.treatment.example import write_export


@pytest.fixture
def panel(user):
    opened = user.open(TRAINING).panel
    train_briefly(opened)
    return opened


def column(table, number):
    return [table.item(row, number).text() for row in range(table.rowCount)]


def shown(panel):
    return ras(slicer.util.arrayFromModelPoints(panel.state.display.surface))


def test_from_the_example_to_a_prior_that_segments_a_new_day(user, panel, tmp_path):
    ui = panel.ui
    assert "Choose the folders" in ui.fitButton.toolTip and "Fit first" in ui.buildButton.toolTip
    press(user, panel, ui.exampleButton)
    assert ui.foundLabel.text == "The labels hold: 1, 2, 3"
    ui.organsEdit.text = "prostate=2"
    press(user, panel, ui.fitButton)
    assert min(map(float, column(ui.fitTable, 1))) > 0.96 and set(column(ui.fitTable, 4)) == {"yes"}

    user.press("PgDown")
    settle(user, panel)
    truth = pelvis_day(2).masks["prostate"]
    assert shown(panel).mean(axis=0) == pytest.approx(clinic.centroid(truth), abs=2)
    assert panel.state.display.surface.GetDisplayNode().GetActiveScalarName() == "distance"
    assert {"day02 (part)", "prostate sheet", "prostate atoms", "prostate spokes"} <= set(node_names())
    user.press("X")
    user.click_heading(ui.fitTable, 3)
    worst = list(map(float, column(ui.fitTable, 3)))
    assert worst == sorted(worst) and "day02 (excluded)" in column(ui.fitTable, 0)
    before = panel.logic.fits
    user.press("A")
    settle(user, panel)
    assert panel.logic.fits is not before
    assert panel.fits.table.current == "day02" and panel.logic.fits.cases["day02"]["prostate"].dice > 0.96

    offered = Path(ui.priorPath.currentPath)
    offered.parent.mkdir(exist_ok=True)
    offered.touch()
    user.restart()
    assert offered.exists(), "the place that is offered for the user's prior lasts"
    reopen_scene(tmp_path)
    settle(user, panel)
    assert panel.logic.excluded == ("day02",) and ui.fitTable.rowCount == 4
    (tmp_path / "taken.mprior").write_text("mine")
    ui.priorPath.currentPath = str(tmp_path / "taken.mprior")
    press(user, panel, ui.buildButton)
    assert (tmp_path / "taken.mprior").read_text() == "mine" and "Nothing was written" in ui.statusLabel.text
    ui.priorPath.currentPath = str(tmp_path / "new")
    press(user, panel, ui.buildButton)
    assert len(mreps.load_prior(tmp_path / "new.mprior").cohort.samples) == 3

    press(user, panel, ui.testButton)
    assert sorted(column(ui.testTable, 0)) == ["day01", "day03", "day04"] and ui.testChart.visible
    assert min(map(float, column(ui.testTable, 1))) > 0.85

    clinician, day = user.open(SEGMENTATION).panel, pelvis_day(5)
    assert node_names() == [], "the training panel takes its display with it"
    add_image(day.scan.image)
    clinician.ui.priorPath.currentPath = str(tmp_path / "new.mprior")
    settle(user, clinician)
    press(user, clinician, clinician.ui.segmentButton)
    assert dice(clinician, "prostate", day.masks["prostate"]) > 0.88


def test_an_opened_prior_shows_its_modes_and_exports_a_study(
    user, panel, phantom_prior_file, phantom_prior, tmp_path
):
    ui = panel.ui
    ui.priorPath.currentPath = str(phantom_prior_file)
    press(user, panel, ui.openButton)
    assert column(ui.fitTable, 0) == ["Scan 1", "Scan 2", "Scan 3", "Scan 4"]
    user.choose(ui.organCombo, "rectum")
    settle(user, panel)
    shape, sliders = phantom_prior.organs["rectum"].shape, panel.statistics.sliders
    assert [(slider.minimum, slider.maximum) for slider in sliders] == [(-3, 3)] * 3
    user.reach(sliders[1])
    sliders[1].value = -3
    assert shown(panel) == pytest.approx(shape.along(np.array([0, -3.0])).surface.vertices, abs=1e-3)
    assert not slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"), (
        "the fit's legend has gone with it"
    )
    user.click(ui.sampleButton)
    assert np.abs(shown(panel) - shape.mean.surface.vertices).max() > 0.1
    user.click(ui.meanButton)
    assert shown(panel) == pytest.approx(shape.mean.surface.vertices, abs=1e-3)
    assert not ui.varianceChart.pixmap.isNull() and not ui.quantileChart.pixmap.isNull()
    ui.studyPath.currentPath = str(tmp_path / "study")
    press(user, panel, ui.studyButton)
    rows = [row for file in (tmp_path / "study").glob("*.csv") for row in csv.DictReader(file.open())]
    assert {row["case"] for row in rows if "case" in row} == set(column(ui.fitTable, 0))


def test_cases_come_from_the_scene_and_a_bad_one_costs_no_other(user, panel, tmp_path):
    ui, days = panel.ui, [pelvis_day(number, spacing=COARSE) for number in (1, 2, 3)]
    images = [add_image(day.scan.image, f"<b>{number}") for number, day in enumerate(days)]
    drawn = add_segmentation(images[0], {"Prostate": days[0].masks["prostate"].array})
    for node in images[0], drawn:
        put_under(node, shift=(15, 0, 0))
    add_segmentation(images[1], {"Femur": days[1].masks["bladder"].array})
    user.choose(ui.sourceCombo, "The scene")
    user.click(ui.addAllButton)
    assert ui.organsEdit.text == "Prostate, Femur"
    ui.imageSelector.setCurrentNode(images[2])
    ui.labelsSelector.setCurrentNode(add_image(days[2].labels, "Map", "vtkMRMLLabelMapVolumeNode"))
    user.click(ui.addButton)
    ui.organsEdit.text = "prostate=2"
    before = node_names()
    user.click(ui.fitButton)
    press(user, panel, ui.cancelButton)
    assert node_names() == before and not ui.fitsSection.visible
    press(user, panel, ui.fitButton)
    assert list(panel.logic.fits.cases) == ["<b>0", "<b>2"] and "Left out: <b>1" in ui.statusLabel.text
    assert shown(panel).mean(axis=0) == pytest.approx(
        clinic.centroid(days[0].masks["prostate"]) - [15, 0, 0], abs=2
    )
    user.click_row(ui.fitTable, 2)
    assert "Femur" in ui.noteLabel.text


def test_pooling_borrows_another_patients_modes(user, panel, phantom_prior_file, tmp_path):
    ui, day = panel.ui, pelvis_day(1, patient=1, spacing=COARSE)
    add_segmentation(add_image(day.scan.image), {"prostate": day.masks["prostate"].array})
    user.choose(ui.sourceCombo, "The scene")
    user.click(ui.addAllButton)
    press(user, panel, ui.fitButton)
    ui.priorPath.currentPath, ui.poolPath.currentPath = (
        str(tmp_path / "p.mprior"),
        str(phantom_prior_file.parent),
    )
    press(user, panel, ui.buildButton)
    assert (
        len(panel.logic.statistics.organs["prostate"].shape.variances) > 0 and "1 scan " in ui.priorLabel.text
    )


def test_landmarks_and_a_second_channel_serve_in_both_panels(user, panel, tmp_path):
    def add(case):
        """Add a case whose organ shows in its second channel alone, with three points near that organ."""
        phantom = second_channel_organ(case)
        images = [add_image(channel, f"{case}-{n}") for n, channel in enumerate(phantom.scan.channels)]
        points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
        for name, step in zip("abc", 15 * np.eye(3), strict=True):
            points.AddControlPoint(ras(clinic.centroid(phantom.masks["organ"]) + step).tolist(), name)
            points.SetNthControlPointDescription(points.GetNumberOfControlPoints() - 1, "20 mm")
        return phantom.masks["organ"], images, points

    ui = panel.ui
    user.choose(ui.sourceCombo, "The scene")
    for truth, images, points in map(add, range(3)):
        ui.imageSelector.setCurrentNode(images[0])
        ui.secondImageSelector.setCurrentNode(images[1])
        ui.labelsSelector.setCurrentNode(add_segmentation(images[0], {"organ": truth.array}))
        ui.landmarksSelector.setCurrentNode(points)
        user.click(ui.addButton)
    user.choose(ui.alignCombo, "Landmarks")
    press(user, panel, ui.fitButton)
    ui.priorPath.currentPath = str(tmp_path / "p.mprior")
    press(user, panel, ui.buildButton)

    clinician, (truth, images, points) = user.open(SEGMENTATION).panel, add(3)
    ui = clinician.ui
    ui.imageSelector.setCurrentNode(images[0])
    ui.secondImageSelector.setCurrentNode(images[1])
    ui.priorPath.currentPath = str(tmp_path / "p.mprior")
    settle(user, clinician)
    assert ui.landmarksSelector.visible and "point list" in ui.hintLabel.text
    ui.landmarksSelector.setCurrentNode(points)
    press(user, clinician, ui.segmentButton)
    assert not clinician.complaining, ui.statusLabel.text
    found = segment_array(clinician.state.review.node, "organ", images[0])
    assert clinic.dice(found, truth.array) > 0.85


def test_the_self_test_and_the_tutorials_script(user, panel, tmp_path, monkeypatch):
    module = sys.modules["MRepTraining"]
    module.MRepTrainingTest().runTest()
    monkeypatch.setattr(module, "MRepTrainingLogic", lambda: panel.logic, raising=False)  # it trains briefly
    monkeypatch.chdir(tmp_path)
    run_tutorial_script("training-panel.md")
    assert len(mreps.load_prior(tmp_path / "patient.mprior").cohort.samples) == 3


def test_groups_are_compared_and_their_map_is_shown(user, panel, tmp_path):
    ui, lines, volumes = panel.ui, ["case;group"], []
    for case in range(8):
        radii = clinic.RADII * (1 + 0.01 * case) + (0, 0, 3 * (case % 2))
        mask = clinic.ellipsoid(None, clinic.CENTRE, radii)
        for kind in "images", "labels":
            clinic.save(tmp_path / kind / f"c{case}.nrrd", mask)
        volumes.append(mask.array.sum() * mask.grid.voxel_mm3 / 1000)
        lines.append(f"c{case};{('short', 'tall')[case % 2]}")
    (tmp_path / "c.csv").write_text("\n".join(lines))
    ui.imagesPath.currentPath, ui.labelsPath.currentPath = str(tmp_path / "images"), str(tmp_path / "labels")
    ui.organsEdit.text = "blob=1"
    press(user, panel, ui.fitButton)
    assert "Choose a spreadsheet" in ui.compareButton.toolTip
    ui.covariatesPath.currentPath, ui.termsEdit.text = str(tmp_path / "c.csv"), "sex"
    press(user, panel, ui.compareButton)
    assert "no column sex" in ui.statusLabel.text
    ui.termsEdit.text, ui.groupsPath.currentPath = "group", str(tmp_path / "out")
    press(user, panel, ui.compareButton)
    assert float(column(ui.groupsTable, 2)[1]) == pytest.approx(np.diff(volumes)[::2].mean(), rel=0.05)
    assert (tmp_path / "out" / "maps" / "blob.group.vtp").exists()
    display = panel.state.display.surface.GetDisplayNode()
    assert display.GetActiveScalarName() == "displacement_significant_mm"
    top = np.abs(panel.logic.differences["blob"]["group"].maps["displacement"].effects_mm).max()
    assert display.GetScalarRange() == pytest.approx((-top, top), abs=0.05)
    panel.logic.exclude("c0")
    panel.refresh()
    assert not ui.groupsTable.visible, "the test was of other cases"


def test_a_shared_copy_says_what_it_is_in_both_panels(user, panel, tmp_path):
    ui, prior = panel.ui, mreps.load_prior(TODAY / "prior.mprior")
    replace(prior, cohort=replace(prior.cohort, samples=2 * prior.cohort.samples)).save(
        tmp_path / "own.mprior"
    )
    ui.priorPath.currentPath, ui.sharedPath.currentPath = str(tmp_path / "own"), str(tmp_path / "public")
    ui.descriptionEdit.text, ui.licenceEdit.text = "Eggs in MR", "CC0"
    press(user, panel, ui.shareButton)
    assert "Saved public.mprior" in ui.statusLabel.text
    other = user.open(SEGMENTATION).panel
    other.ui.priorPath.currentPath = str(tmp_path / "public.mprior")
    settle(user, other)
    assert all(
        words in other.ui.priorLabel.text for words in ("Eggs in MR", "Licence: CC0", "median Dice 0.9")
    )


def test_a_whole_plans_roles_are_listed_changed_and_kept_with_the_fits(user, panel, tmp_path):
    ui = panel.ui
    write_export(tmp_path, [], COARSE)
    ui.imagesPath.currentPath = str(tmp_path / "plan")
    press(user, panel, ui.planButton)

    def fates():
        return dict(zip(column(ui.roleTable, 0), column(ui.roleTable, 1), strict=True))

    def change(name, role, rule=""):
        user.click_row(ui.roleTable, list(fates()).index(name))
        user.choose(ui.roleCombo, role)
        ui.ruleEdit.text = rule
        press(user, panel, ui.roleButton)

    assert fates()["Bladder"] == "segmented with an m-rep" and fates()["PTV"].startswith(
        "made again: Prostate"
    )
    change("PTV", "made again", "Nodes + 4")
    assert "no structure Nodes" in ui.statusLabel.text and "Prostate" in fates()["PTV"]
    change("Bladder", "follows the warp")
    assert fates()["Bladder"] == "follows the warp"
    press(user, panel, ui.fitButton)
    assert panel.logic.fits.organs == ("Prostate", "Rectum")
    assert {one.name: one.fate for one in read_fitted(panel.logic._file).plan.structures} == fates()
    ui.organsEdit.text = "bladder"
    settle(user, panel)
    assert panel.state.roles is None and not ui.roleTable.rowCount
