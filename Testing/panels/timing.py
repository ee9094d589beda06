"""Times the panels in the test host, and prints one JSON object of seconds.

    python Testing/panels/timing.py [IMAGE PRIOR]

Without arguments it uses the example. Each time runs from the click to the new nodes, with the worker
warm; drawing the views is not included. `segment_library` is the same work with no panel.
"""

import json
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.panels import SEGMENTATION, TRAINING, add_image, jump, ras, settle  # noqa: E402

import mreps  # noqa: E402
from mreps.io.images.scans import read_scan  # noqa: E402
from mreps.segmentation.segment import segment_scan  # noqa: E402
from mreps_slicer.jobs.example import new_day  # noqa: E402

from slicerhost.user import session  # noqa: E402  # isort: skip

REPEATS = 5


def time_panels(user, image=None, prior=None):
    panel = user.open(SEGMENTATION).panel
    ui, runner, found = panel.ui, panel.logic.runner, {}

    def timed(action, *args, panel=panel):
        began = time.perf_counter()
        action(*args)
        user.wait_until(lambda: panel.logic.runner.idle)
        took = time.perf_counter() - began
        settle(user, panel)
        assert not panel.complaining, panel.ui.statusLabel.text
        return took

    if image is None:
        scan, found["load_example"] = new_day().scan, timed(user.click, ui.exampleButton)
    else:
        scan, ui.priorPath.currentPath = read_scan(image), prior
        add_image(scan.image)
        settle(user, panel)
    found["segment_first"] = timed(user.click, ui.segmentButton)
    found["segment"] = statistics.median(timed(user.click, ui.segmentButton) for _ in range(REPEATS))
    trained = mreps.load_prior(panel.state.prior)
    found["segment_library"] = statistics.median(timed(segment_scan, scan, trained) for _ in range(REPEATS))

    user.click(ui.pullButton)
    surface, edits = next(iter(panel.state.review.outcome.organs.values())).surface, []
    for point in (surface.vertices + 3 * surface.normals)[:: len(surface.vertices) // REPEATS][:REPEATS]:
        jump(point)
        edits.append(timed(user.click_slice, "Red", ras(point)))
    found["edit"], found["undo"] = statistics.median(edits), timed(user.click, ui.undoButton)

    user.click(ui.segmentButton)
    user.wait_until(lambda: runner.shown.fraction > 0)
    found["cancel"] = timed(
        lambda: (user.click(ui.cancelButton), user.wait_until(lambda: not runner.process.busy))
    )

    training = user.open(TRAINING).panel
    training.ui.priorPath.currentPath = panel.state.prior
    timed(user.click, training.ui.openButton, panel=training)
    found["show_fit"] = timed(user.press, "PgDown", panel=training)
    for slider in training.statistics.sliders[:1]:
        steps = [
            timed(setattr, slider, "value", score, panel=training) for score in (-2.0, -1.0, 1.0, 2.0, 3.0)
        ]
        found["mode_slider"] = statistics.median(steps)
    return {name: round(seconds, 3) for name, seconds in found.items()}


if __name__ == "__main__":
    with session() as someone:
        print(json.dumps(time_panels(someone, *sys.argv[1:])))
