"""The commands and their options. Each option's name is a keyword of the verb in the library."""

import argparse
from collections.abc import Sequence
from typing import Any, NoReturn, get_args

from mreps import __version__
from mreps.base.choices import (
    Align,
    FigureChoice,
    LabelFormat,
    MatchChoice,
    ModalityChoice,
    Stage,
    StartChoice,
)
from mreps.workflows.inputs.naming import two_runs

_OPTIONS: dict[str, dict[str, Any]] = {
    "images": {"nargs": "+", "help": "images, DICOM series, a folder of them, or a CSV manifest"},
    "labels": {"help": "label maps, .seg.nrrd, RTSTRUCT, SEG or surfaces: files, or a folder of them"},
    "--organ": {
        "dest": "organs",
        "action": "extend",
        "nargs": "+",
        "metavar": "NAME[=VALUE]",
        "help": "an organ; VALUE is its label value, its segment's or ROI's name or number, or several: 1,2",
    },
    "--out": {"metavar": "DIR", "required": True, "help": "folder for the results"},
    "--prior": {"metavar": "FILE", "help": "a .mprior file"},
    "--contours": {"metavar": "PATH", "help": "a few drawn slices, Slicer closed curves or an RTSTRUCT"},
    "--landmarks": {"metavar": "PATH", "help": "named points: .mrk.json or .fcsv, or a folder of them"},
    "--registration": {
        "metavar": "PATH",
        "help": "a DICOM REG from the plan to the scan, or a folder of them, to start from",
    },
    "--series": {
        "help": "which image, of several: a DICOM series (5), a volume (5:2, or :2 of a file), or t1,flair"
    },
    "--figure": {"choices": get_args(FigureChoice), "help": "kind of m-rep (default: auto)"},
    "--align": {
        "choices": get_args(Align),
        "help": "what places the prior on a scan (default: auto)",
    },
    "--modality": {"choices": get_args(ModalityChoice), "help": "kind of image (default: auto)"},
    "--match": {"choices": get_args(MatchChoice), "help": "image match (default: auto)"},
    "--format": {
        "dest": "formats",
        "action": "extend",
        "nargs": "+",
        "choices": get_args(LabelFormat),
        "help": "further label files; seg.nrrd is always written",
    },
    "--tolerance": {
        "dest": "tolerance_mm",
        "type": float,
        "metavar": "MM",
        "help": "a boundary further off than this is wrong (default: 2)",
    },
    "--role": {
        "dest": "roles",
        "action": "extend",
        "nargs": "+",
        "metavar": "NAME=HOW",
        "help": 'what becomes of a structure: mrep, rigid, couch, body, warp, skip, or a rule: "PTV=CTV + 7"',
    },
    "--other-patient": {"action": "store_true", "help": "use one patient's prior for another patient"},
    "--overwrite": {"action": "store_true", "help": "replace results that these inputs could not make again"},
    "--jobs": {"type": int, "metavar": "N", "help": "worker processes (default: one a core)"},
    "--scheduler": {"metavar": "ADDRESS", "help": "run the cases on this Dask cluster"},
}
_REPLACE_PRIOR = "replace a prior that holds other scans, labels or organs"
_WORKERS = ("--jobs", "--scheduler")
_INPUTS = dict.fromkeys(["train", "evaluate", "check"], ("images", "labels")) | {
    "fit": ("labels",),
    "segment": ("images",),
    "compare": ("labels", "truth"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")

    def option(self, name: str, **changes: Any) -> None:
        metavar: dict[str, Any] = {} if name.startswith("-") else {"metavar": name.upper()}
        self.add_argument(name, **metavar | _OPTIONS.get(name, {}) | changes)

    def options(self, *names: str) -> None:
        for name in names:
            self.option(name)


def parse(words: Sequence[str] | None) -> tuple[str, dict[str, Any]]:
    """Return the verb and its keywords. Options that were not given are left to the verb's defaults."""
    top = parser()
    arguments = vars(top.parse_args(words))
    verb = arguments.pop("verb")
    _gather_paths(top, verb, arguments)
    if "ends" in arguments:
        arguments["ends"] = {organ: heights for organ, *heights in arguments["ends"]}
    if verb in ("train", "forget", "upgrade") and not arguments.setdefault(
        "out", arguments.get("add_to") or arguments.get("prior")
    ):
        top.error("train needs --out FILE.mprior, or --add-to PRIOR")
    return verb, arguments


def _gather_paths(top: argparse.ArgumentParser, verb: str, arguments: dict[str, Any]) -> None:
    """Give each positional input its own paths: one, or the set that a shell made of a pattern."""
    names = _INPUTS.get(verb, ())
    given = [arguments.pop(name, []) for name in names]
    words = [word for part in given for word in ([part] if isinstance(part, str) else part)]
    runs = two_runs(words, of_images=verb != "compare") if names[1:] else (words,)
    if verb == "compare" and not runs[-1]:
        top.error("compare cannot tell where the labels end and the truth begins. Put each pattern in quotes")
    arguments |= {
        name: set(run) if run[1:] else run[0] for name, run in zip(names, runs, strict=False) if run
    }


def parser() -> argparse.ArgumentParser:
    top = _Parser(prog="mreps", description="Segment organs with m-reps (medial shape models).")
    top.add_argument("--version", action="version", version=f"mreps {__version__}")
    commands = top.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    for verb, (summary, add_options) in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(
            verb, help=summary, description=description, argument_default=argparse.SUPPRESS
        )
        add_options(command)
    return top


def _demo(command: _Parser) -> None:
    command.option("--out", required=False, default="mreps-demo", help="folder (default: mreps-demo)")
    command.options("--overwrite", *_WORKERS)


def _fit(command: _Parser) -> None:
    command.option("labels", nargs="+")
    command.options("--organ", "--out", "--figure")
    command.option("--most-figures", type=int, metavar="N", help="of one organ, where they pay (default: 8)")
    command.options("--landmarks", "--overwrite", *_WORKERS)


def _train(command: _Parser) -> None:
    command.options("images")
    command.option("labels", nargs="?", help="their labels, unless the manifest or DICOM folder has them")
    command.options("--organ", "--role")
    command.option("--out", metavar="FILE.mprior", required=False, help="with --add-to, that file by default")
    command.options("--align", "--modality", "--figure", "--landmarks", "--series")
    command.option("--add-to", metavar="PRIOR", help="add the cases to this prior")
    command.option(
        "--pool", action="extend", nargs="+", metavar="PRIOR", help="borrow variation from other patients"
    )
    command.option("--reviewed", action="store_true", help="the labels are results that you have checked")
    command.option(
        "--keep-labels", action="store_true", help="learn even labels that seem shifted or swapped"
    )
    command.option("--overwrite", help=_REPLACE_PRIOR)
    command.options("--other-patient", *_WORKERS)


def _forget(command: _Parser) -> None:
    command.option("prior", help="a .mprior file")
    command.option("image", nargs="?", help="the scan to take out")
    command.option("--number", type=int, metavar="N", help="or its place in the order of training, from 1")
    command.option("--out", metavar="FILE.mprior", required=False, help="by default, the same file")
    command.option("--overwrite", help=_REPLACE_PRIOR)
    command.options("--series", *_WORKERS)


def _upgrade(command: _Parser) -> None:
    command.option("prior", help="a .mprior file")
    command.option("--out", metavar="FILE.mprior", required=False, help="by default, the same file")
    command.option("--overwrite", help=_REPLACE_PRIOR)
    command.options(*_WORKERS)


def _share(command: _Parser) -> None:
    command.option("prior", help="a population's .mprior file")
    command.option("--out", metavar="FILE.mprior", help="the copy to publish")
    command.option("--description", metavar="TEXT", help="whose it is, and of which scans and patients")
    command.add_argument("--licence", "--license", metavar="TEXT", help="its terms, such as CC-BY-4.0")
    command.option("--overwrite", help="replace a file that is no shared copy of this prior")
    command.options(*_WORKERS)


def _segment(command: _Parser) -> None:
    command.options("images", "--prior", "--out", "--contours", "--landmarks", "--registration")
    command.option("--from", dest="labels", metavar="LABELS", help="masks or probabilities to clean and mend")
    command.option("--organ", help="with a prior, some of its organs; without, those that are drawn")
    command.options("--match", "--format", "--tolerance", "--series")
    command.option("--until", choices=get_args(Stage), help="stop after this stage")
    command.option(
        "--ends",
        action="append",
        nargs=3,
        metavar=("ORGAN", "Z1", "Z2"),
        help="cut a tube flat at these axial planes, in mm",
    )
    command.option("--overwrite", help="redo finished cases, and replace edits and other scans' results")
    command.options("--other-patient", *_WORKERS)


def _check(command: _Parser) -> None:
    command.options("images")
    command.option(
        "labels", nargs="?", help="masks or probabilities, unless the manifest or DICOM folder has them"
    )
    command.option("--prior", help="a .mprior file; without one, only the labels' shapes are judged")
    command.options("--out", "--organ", "--landmarks", "--registration", "--tolerance", "--series")
    command.option("--overwrite", help="redo finished cases, and replace edits and other scans' results")
    command.options("--other-patient", *_WORKERS)


def _review(command: _Parser) -> None:
    command.option("results", help="the folder that segment or check wrote its cases in")


def _edit(command: _Parser) -> None:
    command.option("result", help="one case's folder from segment or edit")
    command.option("image", help="the image that was segmented")
    command.options("--prior")
    command.add_argument("--organ", required=True, metavar="NAME", help="the organ to mend")
    command.option("--points", metavar="FILE", help="points on the true boundary: .mrk.json or .fcsv")
    command.option("--contours", metavar="FILE", help="redrawn contours, or parts of them")
    command.option("--painted", metavar="FILE", help="the organ's whole segment, after painting on it")
    command.option("--fine", action="extend", nargs="+", type=int, metavar="N", help="clear these patches")
    command.option("--confirm", action="store_true", help="accept the organ as it stands, though it failed")
    command.options("--out", "--format", "--tolerance", "--series", "--overwrite")


def _evaluate(command: _Parser) -> None:
    command.options("images")
    command.option("labels", nargs="?", help="their labels, unless the manifest or DICOM folder has them")
    command.options("--organ")
    command.option("--prior", help="test this prior; without one, leave each case out in turn")
    command.options("--out")
    command.option(
        "--start",
        choices=get_args(StartChoice),
        help="start as segment does (auto), from three true contours, or from the fit to the true label",
    )
    command.options("--match", "--tolerance", "--align", "--modality", "--figure", "--landmarks", "--series")
    command.options("--other-patient", *_WORKERS)


def _compare(command: _Parser) -> None:
    command.option("labels", nargs="+", help="the labels to score")
    command.option("truth", help="the labels to score them against")
    command.options("--organ")
    differing = {
        "dest": "truth_organs",
        "metavar": "NAME=VALUE",
        "help": "an organ's other name or value in TRUTH",
    }
    command.option("--truth-organ", **_OPTIONS["--organ"] | differing)
    command.options("--out", "--tolerance", *_WORKERS)


def _study(command: _Parser) -> None:
    command.option("source", help="a prior, or the folder of results from fit or segment")
    command.option("--organ", metavar="NAME", help="only these organs")
    command.options("--out")
    command.option("--covariates", metavar="FILE", help="a CSV file with a row for each case")
    command.option("--test", metavar="COLUMNS", help='test whether and where shape differs: "group + age"')
    command.option("--samples", type=int, metavar="N", help="also write so many random legal shapes")
    command.option("--seed", type=int, metavar="N", help="of those shapes and the test (default: 0)")


def _warp(command: _Parser) -> None:
    command.option("fixed", help="one day: a case's folder from segment or fit, a .mrep.json, or a prior")
    command.option("moving", help="the other day")
    command.option("--organ", metavar="NAME", help="only these organs steer the warp")
    command.options("--out")
    command.option("--like", metavar="IMAGE", help="the fixed day's image")
    command.option(
        "--moving-image", metavar="IMAGE", help="the moving day's; with both, the images refine it"
    )
    several: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "FILE"}
    command.option("--image", dest="images", help="an image or dose to bring to the fixed day", **several)
    command.option("--labels", help="a label map to bring to the fixed day", **several)
    command.option("--points", metavar="FILE", help="points of the fixed day to find on the moving day")


def _course(command: _Parser) -> None:
    command.option(
        "folder", help="one patient's DICOM export: plan, structures, dose, registrations and days"
    )
    command.options("--out")
    command.option("--prior", help="this patient's prior; by default one is trained on the plan")
    command.options("--role")
    command.option("--structures", metavar="FILE", help="the plan's RTSTRUCT, if there are several")
    command.option("--dose", metavar="FILE", help="the plan's RTDOSE, if there are several")
    command.option("--fractions", type=int, metavar="N", help="of that dose, if no RTPLAN says")
    figures = "mean, min, max, or such as D95, D2cc, V60Gy, V95%%"
    command.option("--metric", dest="metrics", action="extend", nargs="+", metavar="NAME", help=figures)
    command.option("--overwrite", help="train and segment anew, but for days with edits")
    command.options(*_WORKERS)


def _info(command: _Parser) -> None:
    command.option("path", help="an image, labels, a DICOM folder, a prior or a result")


_COMMANDS = {
    "demo": ("train on a generated pelvis, segment an unseen day, and follow a short course", _demo),
    "fit": ("fit m-reps to labels", _fit),
    "train": ("train a prior from labelled scans, or add scans to one", _train),
    "forget": ("take one scan out of a prior", _forget),
    "upgrade": ("retrain a prior of an earlier version, and save it", _upgrade),
    "share": ("copy a population's prior without its scans, to publish it", _share),
    "segment": ("segment scans with a prior, a few contours, or labels to mend", _segment),
    "check": ("judge labels from any source, and say which to distrust", _check),
    "review": ("write the table and the page of a folder of results again", _review),
    "edit": ("mend a result with points, contours or paint", _edit),
    "evaluate": ("measure accuracy by leave-one-out, or of a prior on new cases", _evaluate),
    "compare": ("score one set of labels against another", _compare),
    "study": ("tabulate a population's shapes and modes, compare groups, and sample new shapes", _study),
    "warp": ("write the displacement field between two days' m-reps", _warp),
    "course": ("follow a plan's structures and dose through the treatment days", _course),
    "info": ("say what a file or folder holds", _info),
}
