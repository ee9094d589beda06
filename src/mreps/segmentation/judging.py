"""The verdicts on the organs of one scan, which are judged together."""

from collections.abc import Mapping
from dataclasses import replace

from mreps.alignment.frame import Placement
from mreps.fitting.drawing import sections_of
from mreps.segmentation.finishing import Finished
from mreps.segmentation.prior import OrganPrior, Prior
from mreps.segmentation.result import OrganResult
from mreps.uncertainty.norms import alarm_for
from mreps.uncertainty.verdict import Alarm, error_share

UNSURE = 0.4  # what an unsure placement adds to the log odds of lost Dice; another patient, twice that
DRAWN_DICE = 0.72  # what three contours reach on the hardest real organs, with no prior at all
UNTRIED_DICE = 0.9  # what is good where neither trials, a patient template nor contours back the networks
SHADING_NOISE = 0.003  # on the networks' scale, for each HU of shading that was taken out


def judged(
    found: Mapping[str, Finished],
    priors: Mapping[str, OrganPrior],
    placement: Placement,
    shading_hu: float = 0.0,
    prior: Prior | None = None,
) -> dict[str, OrganResult]:
    """Return the organs with their verdicts. There is no whole `prior` where contours made the organs'."""
    findings, organs = {name: one.findings for name, one in found.items()}, {}
    norms = {name: organ.norms for name, organ in priors.items()}
    stranger = bool(prior and prior.frame.one_patient and not placement.same_patient)
    overlapping, templates = (prior.overlapping, prior.appearance.templates) if prior else ((), {})
    for name, one in found.items():
        organ, sections = one.organ, len(sections_of(one.organ.contours))
        neighbours = [
            other
            for other in found
            if other != name
            and {(name, other), (other, name)}.isdisjoint(overlapping)
            and _touches(organ, found[other].organ)
        ]
        alarm = organ.verdict.alarm or alarm_for(
            name, findings, norms, neighbours, SHADING_NOISE * shading_hu, not placement.sure
        )
        if alarm and sections > 1:
            alarm = Alarm("doubtful", alarm.reason)  # the user has seen that it is there
        surprise = norms[name].surprise(one.findings, one.overlap)
        surprise += 0 if organ.marks else UNSURE * (2 * stranger + (not placement.sure))
        verdict = norms[name].verdict(error_share(organ.surface, organ.risk.median_mm), surprise, alarm)
        if norms[name].usual_dice is None and not (templates or sections):
            verdict = replace(verdict, good_from=UNTRIED_DICE)
        if sections > 2:
            verdict = replace(verdict, expected_dice=max(verdict.expected_dice, DRAWN_DICE))
        organs[name] = replace(organ, verdict=verdict)
    return organs


def _touches(organ: OrganResult, other: OrganResult) -> bool:
    near = organ.surface.vertices[::5][other.depth.grid.contains(organ.surface.vertices[::5])]
    return bool((other.depth.sample(near) > -2 * other.depth.grid.spacing.min()).any())
