"""The schema of `.mprior` and `.mresult`: each part's tag and fields. docs/formats.md says what they mean.

A change to a name or a meaning here is a new version of the format, and needs a step in `upgrades`.
"""

from mreps.alignment.atlas import Atlas
from mreps.alignment.frame import Frame
from mreps.alignment.intensity import Intensities, Kind
from mreps.alignment.localiser import Localiser
from mreps.alignment.template import Template
from mreps.appearance.learned.features import Inputs
from mreps.appearance.learned.match import LearnedMatch, Level
from mreps.appearance.matches import Appearance
from mreps.appearance.patient_template import PatientTemplate
from mreps.appearance.quantiles import match as quantiles
from mreps.appearance.quantiles.density import Density
from mreps.appearance.quantiles.side import Side
from mreps.appearance.tissues.classes import Classes
from mreps.appearance.tissues.correction import Tissues
from mreps.base.organ import Organ
from mreps.fitting.mask import Fit
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.registration.probes import Probes
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.io.stored.codec import Word
from mreps.learning.network import Network
from mreps.learning.stencil import Stencil
from mreps.medial.figure import Figure
from mreps.medial.mrep import MRep
from mreps.radiotherapy.structures import Structure, StructureSet
from mreps.segmentation.cohort import Cohort, Label, Sample
from mreps.segmentation.ends import FlatEnds, Plane
from mreps.segmentation.prior import Accuracy, Borrowed, OrganPrior, Prior, Publication
from mreps.segmentation.result import Edit, OrganResult, Result
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space
from mreps.uncertainty.model import DoubtModel, Trial
from mreps.uncertainty.norms import Norms
from mreps.uncertainty.risk import Risk
from mreps.uncertainty.verdict import Alarm, Verdict

GEOMETRY = (
    Word.of("volume", Volume, "array", matrix="index_to_world"),
    Word.of("figure", Figure, "kind", "rows", "cols", "indentation", "subfigures"),
    Word.of("m-rep", MRep, "figure", "hubs", "directions", "lengths"),
    Word.of("landmarks", Landmarks, "names", "points", "tolerances_mm"),
)
FITS = (
    Word.of(
        "fit",
        Fit,
        "model",
        "dice",
        "rms_mm",
        "worst_mm",
        "distances",
        "legal",
        "cut",
        "notes",
        "outlier_score",
        "outlier",
    ),
)
_OUTLINES = (
    Word.of("surface", Surface, "vertices", "triangles"),
    Word.of("contour", Contour, "points", "closed"),
)
RESULTS = (
    *_OUTLINES,
    Word.of("plane", Plane, "normal", "height", "flat_end"),
    Word.of("edit", Edit, "kind", "marks"),
    Word.of("risk", Risk, "median_mm", "sharpness", "reasons", "notable_mm"),
    Word.of("alarm", Alarm, "grade", "reason"),
    Word.of("verdict", Verdict, "expected_dice", "good_from", "alarm", "confirmed"),
    Word.of(
        "organ result",
        OrganResult,
        "model",
        "depth",
        "surface",
        "risk",
        "verdict",
        "tolerance_mm",
        "start",
        "stages",
        "contours",
        "edits",
        "planes",
        "notes",
    ),
    Word.of(
        "result",
        Result,
        "organs",
        "prior_to_scan",
        "prior_digest",
        "notes",
        "overlapping",
        "match",
        "landmarks",
    ),
)
CASES = (
    Word.of("grid", Grid, "shape", matrix="index_to_world"),
    Word.of("scan", Scan, "channels", "modality", "frame"),
    Word.of("organ", Organ, "name", "value"),
    Word.of("label", Label, "mask", "fit"),
    Word.of("sample", Sample, "digest", "prior_to_scan", "scan", "overview", "labels", "landmarks"),
    Word.of("intensities", Intensities, "least", "low", "high", "ceiling", "hounsfield"),
    Word.of("kind", Kind, "modality", "stated", "channels", "intensities"),
    Word.of("probes", Probes, "spacing", "points", "values", "gradients"),
    Word.of("template", Template, "look", "overview", "coarse", "fine", "near"),
    Word.of("atlas", Atlas, "anatomy", "bones"),
    Word.of("stencil", Stencil, "near", "offsets", "filters"),
    Word.of("network", Network, "layers"),
    Word.of(
        "localiser",
        Localiser,
        "organs",
        "centre",
        "spread_mm",
        "spacing_mm",
        "span_hu",
        "turned",
        "stencil",
        "network",
        "usual",
        "tried",
    ),
    Word.of(
        "frame",
        Frame,
        "align",
        "kind",
        "one_patient",
        "centre",
        "landmarks",
        "atlas",
        "localiser",
        "scores",
        "references",
        "pictured",
        "strangers",
    ),
    Word.of("cohort", Cohort, "frame", "organs", "samples"),
    *_OUTLINES,
    Word.of("structure", Structure, "name", "number", "colour", "kind", "surface", "marks", "role", "rule"),
    Word.of("structure set", StructureSet, "structures", "image_digest", "prior_to_scan"),
)
LEARNED = (
    Word.of("shape prior", ShapePrior, "mean", "modes", "variances", "centres", "shares"),
    Word.of("space", Space, "shape", "local", "basis"),
    Word.of("residues", Residues, "mean", "whitening"),
    Word.of("flat ends", FlatEnds, "inferior", "superior"),
    Word.of("trial", Trial, "digest", "features", "errors", "flatness", "dice", "surprise"),
    Word.of("doubt model", DoubtModel, "weights", "sharpness", "notable"),
    Word.of("norms", Norms, "log_volume", "inside", "profiles", "resemblance", "bias", "usual_dice"),
    Word.of("classes", Classes, "starts", "floor"),
    Word.of("tissues", Tissues, "region", "hounsfield", "channels", "usual"),
    Word.of("inputs", Inputs, "stencil", "normal", "radial", "waves"),
    Word.of("level", Level, "spacing_mm", "coarser_mm", "inputs", "network"),
    Word.of("learned match", LearnedMatch, "organs", "overlapping", "levels"),
    Word.of("density", Density, "mean", "modes", "variances"),
    Word.of("side", Side, "density", "change"),
    Word.of("quantile feature", quantiles.Appearance, "interior", "sides"),
    Word.of(
        "quantile match", quantiles.QuantileMatch, "spacing_mm", "features", "places", "channels", "cases"
    ),
    Word.of(
        "patient template", PatientTemplate, "spacing_mm", "model", "heights", "points", "values", "slopes"
    ),
    Word.of("appearance", Appearance, "tissues", "learned", "quantiles", "templates"),
    Word.of("borrowed", Borrowed, "shape", "quantiles"),
    Word.of(
        "organ prior",
        OrganPrior,
        "space",
        "residues",
        "spread_mm",
        "doubt",
        "norms",
        "trials",
        "ties",
        "flat_ends",
        "pool",
    ),
    Word.of("accuracy", Accuracy, "cases", "held_out", "dice"),
    Word.of("publication", Publication, "description", "licence", "scans", "accuracy"),
    Word.of("prior", Prior, "cohort", "organs", "appearance", "digest", "publication", "plan").sparing(
        "plan"
    ),
)
