"""A scene that version 0.1.0 saved opens whole, and can be worked on. Never rewrite it.

It holds the image "New" with a result that was mended by one click, made with the `prior.mprior` beside
it, and the training panel's fits of "Case 0", "Case 1" and "Case 3", of which the last is excluded.
"""

import json

import numpy as np
import pytest
from support import clinic
from support.panels import (
    ROOT,
    SEGMENTATION,
    TRAINING,
    press,
    ras,
    segment_array,
    settle,
    slicer,
    train_briefly,
)

import mreps

GOLDEN = ROOT / "Testing/io/golden/version-1"
CLICK = clinic.CENTRE - [0, 0, 11]


def opened(user, module):
    panel = user.open(module).panel
    assert slicer.mrmlScene.ReadFromMRB(str(GOLDEN / "scene.mrb"))
    settle(user, panel)
    assert not panel.complaining, panel.ui.statusLabel.text
    return panel


def test_the_result_keeps_its_boundary_and_its_edit_and_takes_another(user, tmp_path):
    panel = opened(user, SEGMENTATION)
    (review,) = panel.logic.reviews()
    saved, organ = review.models["organ"], review.outcome.organs["organ"]
    assert np.abs(organ.surface.heights(ras(slicer.util.arrayFromModelPoints(saved)))[0]).max() < 0.01
    assert organ.doubt == pytest.approx(slicer.util.arrayFromModelPointData(saved, "doubt"), abs=1e-4)
    assert organ.mask.array.sum() == segment_array(review.node, "organ", slicer.util.getNode("New")).sum()

    panel.ui.priorPath.currentPath = str(GOLDEN / "prior.mprior")
    settle(user, panel)
    second = clinic.CENTRE - [0, 17, 0]
    panel.logic.edit(review, ras(second)).wait()
    assert np.abs(review.outcome.organs["organ"].surface.heights(np.array([CLICK, second]))[0]).max() < 1
    assert not [note for note in review.outcome.notes if "prior" in note], "it knows the prior that made it"
    panel.logic.export(review, tmp_path / "New").wait()
    edits = json.loads((tmp_path / "New/report.json").read_text())["organs"]["organ"]["edits"]
    assert np.array([edit["at"] for edit in edits]) == pytest.approx(np.array([[CLICK], [second]]))


def test_the_fitted_cases_can_be_shown_refitted_and_built_into_a_prior(user, tmp_path):
    panel = opened(user, TRAINING)
    ui, logic = panel.ui, panel.logic
    assert (list(logic.fits.cases), logic.excluded) == (["Case 0", "Case 1", "Case 3"], ("Case 3",))
    for number in 0, 1, 3:
        image, drawn = slicer.util.getNode(f"Case {number}"), slicer.util.getNode(f"Drawn {number}")
        scan, label = logic.region(f"Case {number}", "organ").wait()
        assert label.array.sum() == segment_array(drawn, "organ", image).sum()
        assert scan.image.sample(label.grid.world(np.argwhere(label.array))).mean() == pytest.approx(
            300, abs=2
        )
        model = logic.fits.cases[f"Case {number}"]["organ"].model
        assert clinic.dice(model.surface.fill(label.grid).array, label.array) > 0.97

    train_briefly(panel)
    user.click_row(ui.fitTable, 1)
    press(user, panel, ui.refitButton)
    assert logic.fits.cases["Case 1"]["organ"].dice > 0.95
    ui.priorPath.currentPath = str(tmp_path / "again.mprior")
    press(user, panel, ui.buildButton)
    assert "from 2 " in mreps.info(tmp_path / "again.mprior")
