"""The mean g(μ) = η = xᵀβ of equation (8.1), and the variance φ v(μ) of equation (8.2).

A family here is only its variance function v. No distribution is assumed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from eivlib._input.arrays import check_choice
from eivlib._support import Floats


class Link(NamedTuple):
    """η = g(μ). ``inverse`` returns μ and dμ/dη.

    A link that ``saturates`` reaches the edge of the means only as η goes to infinity.
    """

    name: str
    g: Callable[[Floats], Floats]
    inverse: Callable[[Floats], tuple[Floats, Floats]]
    saturates: bool = True

    def __reduce__(self) -> tuple[Any, ...]:
        return _link_named, (self.name,)  # pickle cannot store a lambda


class Family(NamedTuple):
    """``sd`` is √v(μ), and NaN for an impossible μ. ``deviance`` is −2 × the quasi-likelihood.

    Under its ``safe_links`` every coefficient gives a possible mean, and the first is its default.
    The defaults here are those of a count.
    """

    name: str
    sd: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]
    allows: Callable[[Floats], object] = lambda y: y >= 0
    range_in_words: str = "0 or more"
    safe_links: tuple[str, ...] = ("log",)
    k: float | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _family_named, (self.name, self.k)


Model = tuple[Family, Link]


# Each η is clipped just before μ would round to 0 or to 1.
def _inverse_logit(eta: Floats) -> tuple[Floats, Floats]:
    mu = 1 / (1 + np.exp(-np.clip(eta, -30, 30)))
    return mu, mu * (1 - mu)


def _inverse_probit(eta: Floats) -> tuple[Floats, Floats]:
    eta = np.clip(eta, -7.5, 7.5)
    return scipy.special.ndtr(eta), np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)


def _inverse_cloglog(eta: Floats) -> tuple[Floats, Floats]:
    hazard = np.exp(np.clip(eta, -30, 3.4))
    return -np.expm1(-hazard), hazard * np.exp(-hazard)


def _inverse_log(eta: Floats) -> tuple[Floats, Floats]:
    mu = np.exp(np.maximum(eta, -600))
    return mu, mu


_LINKS = [
    Link("identity", lambda mu: mu, lambda eta: (eta, np.ones_like(eta)), saturates=False),
    Link("inverse", lambda mu: 1 / mu, lambda eta: (1 / eta, -1 / eta**2), saturates=False),
    Link("log", np.log, _inverse_log),
    Link("logit", lambda mu: np.log(mu / (1 - mu)), _inverse_logit),
    Link("probit", lambda mu: scipy.special.ndtri(mu), _inverse_probit),
    Link("cloglog", lambda mu: np.log(-np.log1p(-mu)), _inverse_cloglog),
]
LINKS = {link.name: link for link in _LINKS}


def _y_log_ratio(y: Floats, mu: Floats) -> Floats:
    return scipy.special.xlogy(y, y / mu)


_GAUSSIAN = Family(
    "gaussian",
    sd=np.ones_like,
    deviance=lambda y, mu: (y - mu) ** 2,
    allows=np.isfinite,
    range_in_words="finite",
    safe_links=tuple(LINKS),
)
_BINOMIAL = Family(
    "binomial",
    sd=lambda mu: np.sqrt(mu * (1 - mu)),
    deviance=lambda y, mu: 2 * (_y_log_ratio(y, mu) + _y_log_ratio(1 - y, 1 - mu)),
    allows=lambda y: (y >= 0) & (y <= 1),
    range_in_words="from 0 to 1 (give event= for two other codes, or trials= for counts)",
    safe_links=("logit", "probit", "cloglog"),
)
_POISSON = Family("poisson", sd=np.sqrt, deviance=lambda y, mu: 2 * (_y_log_ratio(y, mu) - y + mu))
_GAMMA = Family(
    "gamma",
    sd=lambda mu: np.where(mu > 0, mu, np.nan),
    deviance=lambda y, mu: 2 * ((y - mu) / mu - np.log(y / mu)),
    allows=lambda y: y > 0,
    range_in_words="above 0",
)
FAMILIES = {family.name: family for family in (_GAUSSIAN, _BINOMIAL, _POISSON, _GAMMA)}


def _family_named(family: str, k: float | None) -> Family:
    check_choice(family, "family", [*FAMILIES, "negative_binomial"])
    if family != "negative_binomial":
        if k is not None:
            raise ValueError(f"k={k!r} belongs to family='negative_binomial'. Leave it out.")
        return FAMILIES[family]
    if not isinstance(k, int | float | np.number) or not 0 < k < np.inf:
        raise ValueError(f"k={k!r}: the negative binomial's mu + k mu^2 needs a positive k.")
    return Family(
        family,
        sd=lambda mu: np.sqrt(mu) * np.sqrt(1 + k * mu),
        deviance=lambda y, mu: 2 * (_y_log_ratio(y, mu) - _y_log_ratio(y + 1 / k, mu + 1 / k)),
        k=k,
    )


def _link_named(link: str) -> Link:
    check_choice(link, "link", LINKS)
    return LINKS[link]


def choose_model(family: str, link: str | None, k: float | None) -> Model:
    """Look up a family and a link by name."""
    chosen = _family_named(family, k)
    return chosen, _link_named(chosen.safe_links[0] if link is None else link)


LINEAR = choose_model("gaussian", None, None)
