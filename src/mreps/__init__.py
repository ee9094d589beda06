"""Segment organs with m-reps (medial shape models).

The verbs are those of the command line. They return values, and write files only if given `out`.

    >>> import mreps
    >>> day = mreps.segment("new/images/day07.nii.gz", "pelvis.mprior", organs="bladder").only
    >>> day.mask("bladder").GetDimension()
    3

Every example runs in the folder that `mreps.demo` writes.

An image or a label map is a path as on the command line, a SimpleITK image or a nibabel image. Several
cases are a folder, a list (which pairs in order) or {case: input} (which pairs by name). A list within that
list gives a case's channels, and {organ: mask} may stand for a label map. Organs are "prostate=2", a list
of such texts, or {"prostate": 2}. Points are LPS millimetres.

Bad input raises `InputError`. Notes, and the cases that fail while others go on, go to the logger "mreps".
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = [
    "demo", "fit", "train", "forget", "upgrade", "share", "load_prior", "save_prior",
    "segment", "check", "edit", "review", "evaluate", "compare", "study", "warp", "course", "info",
    "Prior", "MRep", "Fit", "Segmentation", "Result", "OrganResult", "Verdict", "Patch",
    "Batch", "Scores", "Measures", "Shapes", "Warp", "Demo",
    "Course", "Histogram",
    "Surface", "Volume", "Grid", "Scan", "Contour", "Landmarks",
    "InputError", "Occupied", "Cancelled",
]  # fmt: skip

if TYPE_CHECKING:
    from mreps.base.errors import Cancelled, InputError, Occupied
    from mreps.fitting.mask import Fit
    from mreps.imaging.marks import Contour, Landmarks
    from mreps.imaging.measures import Measures
    from mreps.imaging.surface import Surface
    from mreps.imaging.volume import Grid, Scan, Volume
    from mreps.medial.mrep import MRep
    from mreps.medial.warp import Warp
    from mreps.radiotherapy.histograms import Histogram
    from mreps.reports.verbs.compare import compare
    from mreps.reports.verbs.course import course
    from mreps.reports.verbs.demo import demo
    from mreps.reports.verbs.evaluate import evaluate
    from mreps.reports.verbs.results import check, edit, review, segment
    from mreps.reports.verbs.study import study
    from mreps.segmentation.prior import Prior
    from mreps.segmentation.result import OrganResult, Result
    from mreps.uncertainty.patches import Patch
    from mreps.uncertainty.verdict import Verdict
    from mreps.workflows.batch import Batch
    from mreps.workflows.demo import Demo
    from mreps.workflows.fit import fit
    from mreps.workflows.info import info
    from mreps.workflows.inputs.loading import load_prior
    from mreps.workflows.priors import save_prior, upgrade
    from mreps.workflows.scores import Scores
    from mreps.workflows.segmentation import Segmentation
    from mreps.workflows.share import share
    from mreps.workflows.study import Shapes
    from mreps.workflows.train import forget, train
    from mreps.workflows.treatment.sums import Course
    from mreps.workflows.warp import warp
else:

    def __getattr__(name):
        """Import a name when it is first used, which keeps start-up short."""
        if name not in _HOMES:
            raise AttributeError(f"module 'mreps' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"mreps.{_HOMES[name]}"), name)
        if _HOMES[name] != "base.errors":
            import_module("mreps.base.reprs").shorten_reprs()
        return globals()[name]


_HOMES = {
    name: module
    for module, names in {
        "base.errors": "Cancelled InputError Occupied",
        "fitting.mask": "Fit",
        "imaging.marks": "Contour Landmarks",
        "imaging.measures": "Measures",
        "imaging.surface": "Surface",
        "imaging.volume": "Grid Scan Volume",
        "medial.mrep": "MRep",
        "medial.warp": "Warp",
        "radiotherapy.histograms": "Histogram",
        "reports.verbs.compare": "compare",
        "reports.verbs.course": "course",
        "reports.verbs.demo": "demo",
        "reports.verbs.evaluate": "evaluate",
        "reports.verbs.results": "segment check edit review",
        "reports.verbs.study": "study",
        "segmentation.prior": "Prior",
        "segmentation.result": "OrganResult Result",
        "uncertainty.patches": "Patch",
        "uncertainty.verdict": "Verdict",
        "workflows.batch": "Batch",
        "workflows.demo": "Demo",
        "workflows.fit": "fit",
        "workflows.info": "info",
        "workflows.inputs.loading": "load_prior",
        "workflows.priors": "save_prior upgrade",
        "workflows.scores": "Scores",
        "workflows.segmentation": "Segmentation",
        "workflows.share": "share",
        "workflows.study": "Shapes",
        "workflows.train": "forget train",
        "workflows.treatment.sums": "Course",
        "workflows.warp": "warp",
    }.items()
    for name in names.split()
}


def __dir__() -> list[str]:
    return sorted(__all__)
