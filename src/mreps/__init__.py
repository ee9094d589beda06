"""Segment organs with m-reps (medial shape models).

The verbs are those of the command line. Each is imported when first used, which keeps start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mreps.base.errors import Cancelled as Cancelled
    from mreps.base.errors import InputError as InputError
    from mreps.base.errors import Occupied as Occupied
    from mreps.fitting.mask import Fit as Fit
    from mreps.reports.verbs.compare import compare as compare
    from mreps.reports.verbs.demo import demo as demo
    from mreps.reports.verbs.evaluate import evaluate as evaluate
    from mreps.segmentation.doubt.patches import Patch as Patch
    from mreps.segmentation.prior import Prior as Prior
    from mreps.segmentation.result import OrganResult as OrganResult
    from mreps.segmentation.result import Result as Result
    from mreps.workflows.edit import edit as edit
    from mreps.workflows.fit import fit as fit
    from mreps.workflows.info import info as info
    from mreps.workflows.inputs.loading import load_prior as load_prior
    from mreps.workflows.segment import segment as segment
    from mreps.workflows.segmentation import Segmentation as Segmentation
    from mreps.workflows.study import study as study
    from mreps.workflows.train import forget as forget
    from mreps.workflows.train import train as train
    from mreps.workflows.warp import warp as warp

_HOMES = {
    **{verb: f"workflows.{verb}" for verb in ("fit", "train", "segment", "edit", "study", "warp", "info")},
    **{verb: f"reports.verbs.{verb}" for verb in ("demo", "evaluate", "compare")},
    **dict.fromkeys(("InputError", "Occupied", "Cancelled"), "base.errors"),
    "forget": "workflows.train",
    "Fit": "fitting.mask",
    "Patch": "segmentation.doubt.patches",
    "Prior": "segmentation.prior",
    **dict.fromkeys(("OrganResult", "Result"), "segmentation.result"),
    "Segmentation": "workflows.segmentation",
    "load_prior": "workflows.inputs.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mreps' has no attribute {name!r}")
    return getattr(import_module(f"mreps.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
