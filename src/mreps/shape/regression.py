"""A linear model of many measures at once, tested by permuting residuals (Freedman and Lane)."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import counted, listed

PERMUTATIONS = 4999
LEAST_FREEDOM = 3  # cases beyond the model's coefficients
COLLINEAR = 1e-3  # the least share of a term's variance that the other terms must leave
_AT_ONCE = 2_000_000  # products

Covariates = Mapping[str, Sequence[float] | Sequence[str]]
"""For each term, a number or a group's name for each case."""


@dataclass(frozen=True, eq=False)
class Term:
    """One covariate, as columns of the design."""

    name: str
    columns: Array  # (cases, k)
    levels: tuple[str, ...]  # of groups, the reference first; none for a number

    @classmethod
    def of(cls, name: str, values: Sequence[float] | Sequence[str]) -> "Term":
        if len(set(values)) < 2:
            raise InputError(f"Every case has the same {name}, so it cannot be tested. Leave it out.")
        if not isinstance(values[0], str):
            return cls(name, np.array(values, float)[:, None], ())
        counts = Counter(map(str, values))
        if alone := [level for level, count in counts.items() if count < 2]:
            raise InputError(f"Only one case has the {name} {listed(alone, 5)}. A group needs two or more.")
        levels = tuple(sorted(counts, key=str.casefold))
        return cls(name, (np.array(values)[:, None] == levels[1:]).astype(float), levels)

    @property
    def contrast(self) -> str:
        """What an effect of this term is, in words."""
        if len(self.levels) > 2:
            return f"range over {listed(self.levels)}"
        return f"{self.levels[1]} minus {self.levels[0]}" if self.levels else f"per unit of {self.name}"


@dataclass(frozen=True, eq=False)
class Design:
    """An intercept and terms, of which each is tested with the others held fixed."""

    terms: tuple[Term, ...]

    @classmethod
    def of(cls, covariates: Covariates) -> "Design":
        design = cls(tuple(Term.of(name, values) for name, values in covariates.items()))
        cases, needed = len(design.terms[0].columns), sum(term.columns.shape[1] for term in design.terms)
        if cases < (needed := needed + 1 + LEAST_FREEDOM):
            raise InputError(f"This test needs {needed} cases, and has {counted(cases, 'case')}.")
        if tied := [term.name for term in design.terms if design._own_share(term) < COLLINEAR]:
            raise InputError(
                f"The columns {listed(tied)} are collinear: one follows from the rest, so their effects "
                "cannot be told apart. Leave one out of the test."
            )
        return design

    def effects(self, term: Term, measures: Array) -> Array:
        """Return the term's effect on each column of (cases, m), as its `contrast` says."""
        slopes = np.linalg.pinv(self._adjusted(term, term.columns)) @ measures
        return slopes[0] if len(slopes) == 1 else np.ptp(np.vstack([0 * slopes[0], slopes]), axis=0)

    def explained(self, term: Term, measures: Array, rng: np.random.Generator) -> Iterator[Array]:
        """Yield blocks (orders, m) of the term's partial R²: in the cases' own order, then in random ones."""
        others, own = self._others(term), np.linalg.qr(self._adjusted(term, term.columns))[0]
        residuals = self._adjusted(term, measures)
        floor = 1e-9 * np.linalg.norm(measures, axis=0) + 1e-300  # a measure that is constant shows nothing
        residuals = (residuals / np.maximum(np.linalg.norm(residuals, axis=0), floor)).astype(np.float32)
        basis, split = np.hstack([others[:, 1:], own]).T.astype(np.float32), others.shape[1] - 1
        orders = np.tile(np.arange(len(own)), (PERMUTATIONS + 1, 1))
        orders[1:] = rng.permuted(orders[1:], axis=1)
        for block in np.array_split(orders, 1 + len(orders) * len(basis) * measures.shape[1] // _AT_ONCE):
            squares = np.square(basis[:, block] @ residuals)
            yield squares[split:].sum(axis=0) / np.maximum(1 - squares[:split].sum(axis=0), 1e-6)

    def _others(self, term: Term) -> Array:
        """Return an orthonormal basis of the intercept, which is first, and the other terms."""
        centred = [other.columns - other.columns.mean(axis=0) for other in self.terms if other is not term]
        constant = np.full((len(term.columns), 1), len(term.columns) ** -0.5)
        if not centred:
            return constant
        axes, sizes, _ = np.linalg.svd(np.hstack([each / each.std(axis=0) for each in centred]), False)
        return np.hstack([constant, axes[:, sizes > 1e-8 * sizes[0]]])

    def _adjusted(self, term: Term, values: Array) -> Array:
        others = self._others(term)
        return values - others @ (others.T @ values)

    def _own_share(self, term: Term) -> float:
        axes = np.linalg.qr(term.columns - term.columns.mean(axis=0))[0]
        return float(np.linalg.svd(self._adjusted(term, axes), compute_uv=False)[-1] ** 2)


def p_values(observed: Array, chance: Array) -> Array:
    """Return the share of `chance`, which includes the cases' own order, that reaches each statistic."""
    return 1 - np.searchsorted(np.sort(chance), observed * (1 - 1e-5)) / len(chance)
