"""Makes the tutorials' pictures, in Resources/Screenshots, by clicking through the example.

python Testing/panels/screenshots.py
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np  # noqa: E402
from PIL import Image  # noqa: E402
from support import clinic  # noqa: E402
from support.panels import ROOT, SEGMENTATION, TRAINING, draw, jump, outline, press, settle, slicer  # noqa: E402

import mreps  # noqa: E402
from mreps_slicer.jobs.example import new_day  # noqa: E402

from slicerhost.user import session  # noqa: E402  # isort: skip

FOLDER = ROOT / "Resources/Screenshots"


def shoot(user, panel, name, *views):
    """Save a picture. The panel's paths are shown without their scratch folders."""
    for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
    settle(user, panel)
    edits = {
        edit: edit.currentPath for edit in vars(panel.ui).values() if edit.className() == "ctkPathLineEdit"
    }
    panel.entered = False  # so that it takes no notice
    for edit, path in edits.items():
        edit.blockSignals(True)
        edit.currentPath = Path(path).name
    user.screenshot(FOLDER / f"{name}.png", *views)
    for edit, path in edits.items():
        edit.currentPath = path
        edit.blockSignals(False)
    panel.entered = True
    Image.open(FOLDER / f"{name}.png").convert("RGB").save(FOLDER / f"{name}.png", optimize=True)


def segmentation(user):
    panel = user.open(SEGMENTATION).panel
    ui, prostate = panel.ui, new_day().masks["prostate"]
    press(user, panel, ui.exampleButton)
    prior, ui.priorPath.currentPath = panel.state.prior, ""
    ui.organCombo.setEditText("prostate")
    from mreps_slicer.scene import views

    views.frame(outline(new_day().masks["bladder"], 0.5))
    user.click(ui.drawButton)
    for share in 0.85, 0.5, 0.15:
        draw(user, panel, outline(prostate, share, 8))
    jump(outline(prostate, 0.5).mean(axis=0))
    shoot(user, panel, "segmentation-contours")
    for _ in range(3):
        user.click(ui.removeContourButton)
    ui.priorPath.currentPath = prior
    settle(user, panel)
    press(user, panel, ui.segmentButton)
    for tolerance in 1.5, 1.0, 0.5:
        if not panel.state.review.outcome.flags:
            ui.toleranceBox.value = tolerance
            settle(user, panel)
    user.press("N")
    shoot(user, panel, "segmentation-review")
    ui.reviewSection.collapsed = True
    user.choose(ui.compareCombo, "The start")
    user.click(ui.skeletonCheck)
    shoot(user, panel, "segmentation-advanced")
    shoot_page(new_day(), prior)


def shoot_page(day, prior):
    """Save the page of a check of the day's bladder, with a leak and without."""
    bladder = day.masks["bladder"]
    points = bladder.grid.world(np.argwhere(bladder.array))
    leak = (
        np.linalg.norm(clinic.centres(bladder.grid) - points[points[:, 0].argmax()] - [9, 0, 0], axis=-1) < 14
    )
    labels = {"leaking": {"bladder": bladder.with_array(bladder.array | leak)}, "true": {"bladder": bladder}}
    with TemporaryDirectory() as out:
        mreps.check(dict.fromkeys(labels, day.scan), labels, prior, organs="bladder", out=out, jobs=1)
        file = Path(out, "results.html")
        file.write_text(file.read_text(encoding="utf-8").replace('name="case"', "open", 1), encoding="utf-8")
        options = "--no-sandbox", "--hide-scrollbars", "--window-size=900,1100"
        clinic.run(
            "chromium-headless-shell", *options, f"--screenshot={FOLDER / 'results-page.png'}", file.as_uri()
        )


def training(user):
    panel = user.open(TRAINING).panel
    ui = panel.ui
    press(user, panel, ui.exampleButton)
    shoot(user, panel, "training-cases", ())
    ui.organsEdit.text = "bladder=1"
    press(user, panel, ui.fitButton)
    shoot(user, panel, "training-fits")
    press(user, panel, ui.buildButton)
    ui.fitsSection.collapsed = ui.priorSection.collapsed = True
    ui.appearanceSection.collapsed = False
    user.reach(panel.statistics.sliders[0])
    panel.statistics.sliders[0].value = 2.0
    shoot(user, panel, "training-prior", ("3D",))
    ui.shapeSection.collapsed = ui.appearanceSection.collapsed = True
    press(user, panel, ui.testButton)
    shoot(user, panel, "training-leave-one-out", ())


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    with session() as someone:
        for tutorial in sys.argv[1:] or ("segmentation", "training"):
            {"segmentation": segmentation, "training": training}[tutorial](someone)
            slicer.mrmlScene.Clear()
