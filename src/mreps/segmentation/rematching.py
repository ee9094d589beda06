"""The image's evidence round a label from elsewhere, which owes nothing to the prior's own start."""

from dataclasses import dataclass
from functools import cached_property

from mreps.alignment.frame import Placement
from mreps.appearance.evidence import Estimate
from mreps.imaging.volume import Scan, Volume
from mreps.segmentation.options import Options
from mreps.segmentation.placed import Placed
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result


@dataclass(frozen=True, eq=False)
class Rematch:
    """A scan that a prior has segmented. Its other organs are the context."""

    scan: Scan
    prior: Prior
    result: Result

    @cached_property
    def _placed(self) -> Placed:
        placement = Placement(self.result.prior_to_scan, 1.0, False)
        return Placed.of(self.scan, self.prior, placement, Options(match="learned"))

    def __call__(self, name: str, depth: Volume) -> Volume | None:
        """Return the depth that the fine passes find when they start from this one, if they find any."""
        placed = self._placed
        to_prior = placed.scan_to_prior
        estimates = {
            other: Estimate(organ.model.transformed(to_prior), organ.depth.transformed(to_prior))
            for other, organ in self.result.organs.items()
        }
        depth = depth.transformed(to_prior)
        for step in placed.passes[1:] or placed.passes:
            estimates[name] = Estimate(estimates[name].model, depth)
            evidence = step.evaluations[0](placed.source, estimates, [name]).get(name)
            if evidence is None:
                return None
            depth = evidence.depth
        return depth.transformed(self.result.prior_to_scan)
