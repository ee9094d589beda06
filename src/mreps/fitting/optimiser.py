"""Levenberg-Marquardt in an m-rep's tangent space. Fits, stages and edits differ only in their terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from mreps.base.arrays import Array
from mreps.fitting.guards import add_guards, add_repulsion, add_stays
from mreps.fitting.regularity import bending
from mreps.fitting.system import System, Term
from mreps.medial.legality import faulty_spokes, nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

DAMPING = 1e-4  # the least resistance of each coordinate to a step
ROUNDING = 2e-5  # of the diagonal: keeps a float32 Hessian positive definite
MOST_STRAIN = 0.6  # radians, or log length ratio, in one step
STRIDES = (1, 1 / 2, 1 / 4)  # the shares of a step that are tried
SOFTENING = 3.0  # by which the stiffness falls with each step
SUPPLE = 0.1  # a stiffness above which a small gain says nothing of convergence
REPAIRS = 10
STAY = 0.1  # the first stiffness at a fault, as a share of a whole boundary's hold on one spoke


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a run ended."""

    model: MRep
    cost: float  # of the terms and the guards at the model, in mm²; it ranks runs that had the same terms
    converged: bool  # or else the steps ran out, or legality had to be forced


@dataclass(frozen=True, eq=False)
class Optimiser:
    """Minimises a sum of terms over the m-reps of one figure (Pizer et al., 1; Merck et al., 2.3)."""

    chart: Chart
    basis: Array | None = None  # (k, dimension): if given, steps stay in the span of these orthonormal rows
    steps: int = 12  # at most
    tolerance: float = 0.02  # it has converged when a step gains, or can gain, under this share of the cost
    stiffness: float = 0.0  # how far the first step resists bending: about 10 from a rough start

    def run(self, start: MRep, terms: Sequence[Term], *, legal: MRep | None = None) -> Optimum:
        """Descend from a start. The result is legal if `legal` (by default the start) is.

        Where the descent leaves a fault, more steps stiffen that place alone until it is gone.
        """
        found, legal = self.descend(start, terms), legal or start
        model, stiffness = found.model, np.zeros(start.figure.spokes)
        for _ in range(REPAIRS):
            faulty = faulty_spokes(model)
            if not faulty.any():
                break
            stiffness[faulty] = 3 * stiffness[faulty] + STAY / len(faulty)
            stays = partial(add_stays, legal=legal, stiffness=stiffness)
            repairs: list[Term] = [*terms, partial(add_guards, weight=3), add_repulsion, stays]
            model = replace(self, steps=1, stiffness=SUPPLE).descend(model, repairs).model
        else:
            model, found = nearest_legal(model, legal), replace(found, converged=False)
        return found if model is found.model else replace(found, model=model, cost=self.cost(model, terms))

    def descend(self, start: MRep, terms: Sequence[Term]) -> Optimum:
        """Take steps that lower the cost, with no last test of legality, which `run` adds."""
        system, stiffness = self._system(start, terms), self.stiffness
        for _ in range(self.steps):
            step, promised = self._step(system, stiffness)
            supple, enough = stiffness <= SUPPLE, self.tolerance * system.cost
            if supple and promised <= enough:
                return Optimum(system.model, system.cost, True)
            before = system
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
        for term in (*terms, add_guards):
            term(system)
        return system

    def _step(self, system: System, stiffness: float) -> tuple[Array, float]:
        """Return the damped Gauss-Newton step in the chart, and the gain in cost that it promises."""
        damping = bending(system.model.figure, stiffness, stiffness) if stiffness else None
        hessian, gradient = system.normal_equations(damping, self.basis)
        hessian.flat[:: len(hessian) + 1] += DAMPING * (1 + stiffness) + ROUNDING * hessian.diagonal()
        factor, _ = linalg.cho_factor(hessian.T, lower=True, overwrite_a=True, check_finite=False)
        sweep = linalg.get_blas_funcs("trsv", [factor])
        halfway = sweep(factor, gradient, lower=True)
        step = -sweep(factor, halfway, lower=True, trans=1).astype(float)
        step = step if self.basis is None else step @ self.basis
        return step * min(1, MOST_STRAIN / max(self.chart.strain(step), 1e-9)), float(halfway @ halfway)
