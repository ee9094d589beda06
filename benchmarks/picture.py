"""Draw the README's picture, from the two sets of real scans whose licences allow it."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mreps
from benchmarks import sets
from benchmarks.data import Bench, DataSet, load_case
from mreps.imaging.measures import compare_masks
from mreps.reports import drawing
from mreps.workflows.inputs.organs import named_organs

PICTURE = sets.ROOT / "Resources/Screenshots/real-scans.png"
GOLD, BLUE = (1.0, 0.82, 0.25), (0.3, 0.76, 1.0)


def middling(bench, data, cases, **options):
    """Return the case with the median Dice, its result, and that Dice."""
    prior, found = mreps.load_prior(bench.prior(data)), []
    for name in cases:
        case = load_case(data.root, name, named_organs(data.organs))
        done = mreps.segment(data.file("images", name), prior, **options).only
        found.append((case, done.organs, compare_masks(done.masks[data.organ], case.masks[data.organ]).dice))
    return sorted(found, key=lambda one: one[-1])[len(found) // 2]


def draw(part, title, colour, planes, case, organs, dice):
    ((name, organ),) = organs.items()
    *slices, solid = part.subplots(1, len(planes) + 1)
    centre = organ.surface.vertices.mean(axis=0)
    drawing.outlines(
        zip(planes, slices, strict=True), centre, case.scan.image, organs, case.masks, {name: colour}
    )
    drawing.models(solid, organs, {name: colour})
    part.supxlabel(f"{title}: Dice {dice:.2f}", color="white", fontsize=10)


def main(bench, path):
    figure = drawing.dark_figure(12, 2.8)
    left, right = figure.subfigures(1, 2, width_ratios=(2, 3), facecolor="none")
    data = DataSet.of("brain MR", sets.HIPPOCAMPUS, "hippocampus")
    title = "Hippocampus, from 15 other scans, with no drawing"
    draw(left, title, GOLD, ["sagittal"], *middling(bench, data, data.test))
    data = DataSet.of("stomach", sets.CONE_BEAM, "stomach_duodenum")
    data.root = min(data.root.iterdir())  # its one patient
    found = middling(bench, data, data.test, contours=bench.contours(data, data.test[0]))
    title = "Stomach and duodenum on a cone-beam day, from the planning CT and three contours"
    draw(right, title, BLUE, ["axial", "coronal"], *found)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    with TemporaryDirectory() as work:
        main(Bench(Path(work), smoke=False), sys.argv[1] if sys.argv[1:] else PICTURE)
