"""A fit whose standard errors come from the sandwich over its clusters."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from eivlib._input.arrays import as_numbers, check_choice
from eivlib._support import Floats, Grouping, Integers, in_chunks, warn
from eivlib.inference.combinations import Combinations, why_unbounded
from eivlib.inference.equation import EstimatingEquation
from eivlib.inference.fit import Fit
from eivlib.inference.sandwich import meat
from eivlib.inference.small_sample import POWERS

COV_KINDS = {
    "kc": "Kauermann-Carroll sandwich standard errors; 95% t intervals, Satterthwaite's df.",
    "md": "Mancl-DeRouen sandwich standard errors; 95% t intervals, Satterthwaite's df.",
    "sandwich": "Uncorrected sandwich standard errors; 95% normal intervals.",
    "model": "Model-based standard errors and 95% intervals, which trust the covariance.",
}


class SandwichFit(Fit):
    """A fit to independent clusters. Its covariance is computed when first asked for."""

    grouping: Grouping
    cov_kind: str = "kc"
    cov_kinds: ClassVar[tuple[str, ...]] = tuple(COV_KINDS)
    _cov_words: ClassVar = COV_KINDS
    # A subclass may make either of these a property.
    _has_first_stage: ClassVar[Any] = False
    _long_tailed: ClassVar[Any] = False

    @abstractmethod
    def equation(self, which: Integers) -> EstimatingEquation:
        """Rebuild the estimating equation of these data sets, numbered along the flat batch."""

    @property
    def n_clusters(self) -> int:
        """The number of clusters, m."""
        return len(self.grouping.labels)

    @property
    def _entries_each(self) -> int:
        """The size of one data set's working arrays, by which a batch is cut into chunks."""
        return self.nobs * len(self.terms) // 2

    @property
    def _cov_note(self) -> str:
        note = self._cov_words[self.cov_kind]
        if self._has_first_stage or self._long_tailed:
            note = note.replace("df.", "df or, if fewer, the scores' own.")
        if self._has_first_stage and self.cov_kind != "sandwich":
            note = note.replace(" t intervals", " Fieller intervals")
            note += " A test uses the standard error under its own hypothesis."
        if self.coef.ndim == 1 and POWERS.get(self.cov_kind) and self._only_equation.skewed:
            note += " Limits and tests allow for skewness (Hall)."
        return note

    def with_cov(self, kind: str) -> Self:
        """Return the same estimates with another covariance, without refitting.

        ``"kc"`` (Kauermann-Carroll, the default) and ``"md"`` (Mancl-DeRouen) inflate each
        cluster's score by its leverage, to the power −1/2 or −1, and use Satterthwaite's degrees
        of freedom. ``"sandwich"`` is uncorrected, and ``"model"`` is M₀⁻¹; both give normal
        intervals.
        """
        check_choice(kind, "kind", COV_KINDS)
        if kind not in self.cov_kinds:
            raise ValueError(
                f"kind={kind!r} is not available: it rests on a working covariance, which these "
                f"equations do not have. Use one of {list(self.cov_kinds)}."
            )
        return replace(self, cov_kind=kind)

    def combine(self, contrasts: Any) -> Combinations:
        """Return the combinations Cβ̂, for C of shape (c, p), with their covariance and df.

        For their confidence limits and tests, use :func:`eivlib.contrast`.
        """
        contrasts = np.atleast_2d(as_numbers(contrasts, "contrasts"))
        if contrasts.shape[1:] != (len(self.terms),):
            raise ValueError(
                f"contrasts has shape {contrasts.shape}. Give a column for each of {self.terms}."
            )
        return self.combine_named(contrasts, [f"contrast {i}" for i in range(len(contrasts))])[0]

    @property
    def scores(self) -> Any:
        """Each cluster's score Uᵢ, in order of appearance, shape (..., m, p)."""
        scores = self.map_equations(lambda e: e.corrected_scores("sandwich") @ e.units.mT)
        return self._label(scores[..., self.grouping.position, :], self.terms, self.grouping.labels)

    @property
    def information(self) -> Floats:
        """Each cluster's Bᵢ (in a GEE, DᵢᵀVᵢ⁻¹Dᵢ), in order of appearance: (..., m, p, p)."""
        blocks = self.map_equations(
            lambda e: e.units[:, None] @ e.blocks @ np.linalg.inv(e.basis)[:, None]
        )
        return blocks[..., self.grouping.position, :, :]

    @property
    def bread(self) -> Any:
        """M₀, shape (..., p, p)."""
        bread = self.map_equations(lambda e: e.units @ e.bread @ np.linalg.inv(e.basis))
        return self._label(bread, columns=self.terms)

    @property
    def meat(self) -> Any:
        """M₁ with no correction, shape (..., p, p)."""
        return self._label(meat(self.scores), columns=self.terms)

    def map_equations(self, function: Callable[..., Floats]) -> Floats:
        """Apply ``function`` to the batch's equations in chunks. Failed data sets give NaN."""
        return self._joined([function(equation) for equation in self._equations()])

    def map_fitted(self, function: Callable[[Integers], Floats]) -> Floats:
        """Apply ``function`` to the numbers of the fitted data sets, in chunks."""
        return self._joined([function(which) for which in self._chunks()])

    @cached_property
    def _only_equation(self) -> EstimatingEquation:
        return self.equation(np.zeros(1, dtype=np.intp))

    def _equations(self) -> Iterable[EstimatingEquation]:
        return [self._only_equation] if self.coef.ndim == 1 else map(self.equation, self._chunks())

    def _chunks(self) -> Iterable[Integers]:
        return in_chunks(self.converged, self._entries_each, "data sets")

    def _joined(self, parts: list[Floats]) -> Floats:
        if not parts:
            raise ValueError("No data set of the batch could be fitted. Fit one alone to see why.")
        whole = np.full(self.coef.shape[:-1] + parts[0].shape[1:], np.nan)
        whole[self.converged] = np.concatenate(parts)
        return whole

    def combine_named(
        self, contrasts: Floats, names: Any, direct: Floats | None = None
    ) -> tuple[Combinations, list[str]]:
        """Return :meth:`combine`'s result, and a caution for each cluster that one rests on.

        ``direct`` (m, c) is what each sorted cluster adds to an estimate with β held fixed, as
        when a prediction is averaged over the sample's own covariates. It sums to zero.
        """
        estimate = self.coef @ contrasts.T
        parts = [equation.infer(contrasts, self.cov_kind, direct) for equation in self._equations()]
        if not parts:  # no data set was fitted, so every estimate is NaN
            cov = np.full((*estimate.shape, len(contrasts)), np.nan)
            return Combinations(estimate, cov, df=estimate), []
        arrays = [name for name, value in vars(parts[0]).items() if np.ndim(value)]
        joined = {name: self._joined([getattr(part, name) for part in parts]) for name in arrays}
        found, cautions = Combinations(estimate, **joined), []
        for cluster in np.unique(found.lone[found.lone >= 0]) if np.ndim(found.lone) == 1 else []:
            affected = ", ".join(dict.fromkeys(np.array(names)[found.lone == cluster]))
            cautions.append(
                f"No standard error for {affected}: the estimate rests on cluster "
                f"{self.grouping.label_of(cluster)!r} alone, and one cluster cannot show how "
                "clusters vary."
            )
            warn(cautions[-1])
        return found, cautions

    @cached_property
    def _of_terms(self) -> tuple[Combinations, list[str]]:
        return self.combine_named(np.eye(len(self.terms)), self.terms)

    @property
    def _cov(self) -> Floats:
        return self._of_terms[0].cov

    @property
    def _df(self) -> Floats:
        return self._of_terms[0].df

    @property
    def _statistic(self) -> Floats:
        return self._of_terms[0].statistic

    def _limits(self, confidence_level: float) -> Floats:
        return self._of_terms[0].limits(confidence_level)

    def _rows_note(self, detail: str = "") -> str:
        """Count the rows used and dropped, or a batch's failures, and the clusters."""
        clusters = f"{self.n_clusters} clusters{detail}."
        if self.n_clusters == self.nobs:
            clusters = "The rows are taken as independent."
        return f"{Fit._notes(self)[0]} {clusters}"

    def _notes(self) -> list[str]:
        sizes = self.grouping.clusters.sizes
        span = f"{sizes[0]}" if sizes[0] == sizes[-1] else f"{sizes[0]} to {sizes[-1]}"
        rows = self._rows_note(f" of size {span}")
        if self.coef.ndim > 1:
            return [rows, self._cov_note]
        return [rows, self._cov_note, *self._of_terms[1], *why_unbounded(self._limits(0.95))]
