"""Levenberg-Marquardt in an m-rep's tangent space. Fits, stages and edits differ only in their terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from mreps.base.arrays import Array, dot
from mreps.fitting.guards import add_guards, repairs
from mreps.fitting.regularity import bending, geodesic
from mreps.fitting.system import System, Term
from mreps.medial.legality import faulty_spokes, is_legal, nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

DAMPING = 1e-4  # the least resistance of each coordinate to a step
ROUNDING = 2e-5  # of the diagonal: keeps a float32 Hessian positive definite
MOST_STRAIN = 0.6  # radians, or log length ratio, of one atom in one step
STRIDES = (1, 1 / 2, 1 / 4)  # the shares of a step that are tried
SOFTENING = 3.0  # by which the stiffness falls with each step
SUPPLE = 0.1  # a stiffness above which a small gain says nothing of convergence
REPAIRS = 10
REPAIRING = 10  # the factor on the hinges in a repair; much stiffer, and its steps overshoot
HOLD = (6, 0.1)  # in a repair, the weights of the boundary's motion and of the geodesic distance


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a run ended."""

    model: MRep
    cost: float  # of the terms and the guards at the model, in mm²; it ranks runs that had the same terms
    converged: bool  # or else the steps ran out


@dataclass(frozen=True, eq=False)
class Optimiser:
    """Minimises a sum of terms over the m-reps of one figure (Pizer et al., 1; Merck et al., 2.3)."""

    chart: Chart
    basis: Array | None = None  # (k, dimension): if given, steps stay in the span of these orthonormal rows
    steps: int = 12  # at most
    tolerance: float = 0.02  # it has converged when a step gains, or can gain, under this share of the cost
    stiffness: float = 0.0  # how far the first step resists bending: about 10 from a rough start
    guarding: float = 1.0  # the factor on the legality hinges

    def run(self, start: MRep, terms: Sequence[Term], *, legal: MRep | None = None) -> Optimum:
        """Descend, and mend any fault. The result is legal if `legal` (by default the start) is."""
        found = self.descend(start, terms)
        model = legalised(found.model, legal or start)
        return found if model is found.model else replace(found, model=model, cost=self.cost(model, terms))

    def descend(self, start: MRep, terms: Sequence[Term]) -> Optimum:
        """Take steps that lower the cost, with no last test of legality, which `run` adds."""
        system, stiffness = self._system(start, terms), self.stiffness
        for _ in range(self.steps):
            step, promised = self._step(system, stiffness)
            supple, enough, before = stiffness <= SUPPLE, self.tolerance * system.cost, system
            if supple and promised <= enough:
                return Optimum(system.model, system.cost, True)
            for stride in STRIDES:
                trial = self._system(self.chart.exp(before.vector + stride * step), terms)
                if trial.cost < before.cost:
                    system = trial
                    break
            if supple and before.cost - system.cost <= stride * enough:
                return Optimum(system.model, system.cost, True)
            stiffness /= SOFTENING
        return Optimum(system.model, system.cost, False)

    def cost(self, model: MRep, terms: Sequence[Term]) -> float:
        """Return the objective at any m-rep, in mm²."""
        return self._system(model, terms).cost

    def _system(self, model: MRep, terms: Sequence[Term]) -> System:
        system = System(self.chart, model)
        for term in terms:
            term(system)
        add_guards(system, self.guarding)
        return system

    def _step(self, system: System, stiffness: float) -> tuple[Array, float]:
        """Return the damped Gauss-Newton step in the chart, and the gain in cost that it promises."""
        weights = [(part.model.figure, part.share * stiffness) for part in system.parts]
        dampings = [bending(figure, weight, weight) for figure, weight in weights if weight]
        step, promised = np.zeros(self.chart.dimension if self.basis is None else len(self.basis)), 0.0
        for unknowns, hessian, gradient in system.normal_equations(dampings, self.basis):
            hessian.flat[:: len(hessian) + 1] += DAMPING * (1 + stiffness) + ROUNDING * hessian.diagonal()
            factor, _ = linalg.cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
            sweep = linalg.get_blas_funcs("trsv", [factor])
            halfway = sweep(factor, gradient, lower=True)
            step[unknowns] = -sweep(factor, halfway, lower=True, trans=1)
            promised += float(halfway @ halfway)
        step = step if self.basis is None else step @ self.basis
        shares = np.minimum(1, MOST_STRAIN / (self.chart.strains(step) + 1e-9))
        return step * (shares[self.chart.atom_of] if self.basis is None else shares.min()), promised


def legalised(model: MRep, legal: MRep) -> MRep:
    """Return a model if it is legal, and else a legal one whose boundary is near its own.

    Each step mends the faulty places, three times as stiffly where a fault remains. `legal` is the fallback.
    """
    if model.figure.subfigures:
        return model if is_legal(model) else MRep.joined(list(map(legalised, model.parts, legal.parts)))
    wanted, stiffness = model, np.zeros(model.figure.spokes)
    optimiser = Optimiser(Chart(wanted), steps=1, tolerance=0, guarding=REPAIRING)
    staying = geodesic(wanted, HOLD[1])

    def holding(system: System) -> None:
        own, normals = wanted.coarse, wanted.coarse.normals
        heights = dot(system.model.coarse.vertices - own.vertices, normals)
        system.add_planes(np.arange(len(normals)), normals, heights, HOLD[0] * own.areas / own.areas.sum())

    for _ in range(REPAIRS):
        faulty = faulty_spokes(model)
        if not faulty.any():
            return model
        stiffness[faulty] = 3 * stiffness[faulty] + 1 / len(faulty)
        model = optimiser.descend(model, [holding, staying, *repairs(model, legal, stiffness)]).model
    return nearest_legal(model, legal)
