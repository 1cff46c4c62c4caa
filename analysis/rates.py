"""How good the fit of rates is: python analysis/rates.py [--problems N ...] [--repeats N].

Rates are drawn from several shapes. Each method sees 8 samples of every problem, and is judged against 32 others.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln

from graft.report.tables import FORMATS
from graft.stats.arrays import Floats
from graft.stats.rate_prior import Counts, fit_prior

SEEN, HELD_OUT = 8, 32
Shape = Callable[[np.random.Generator, int], Floats]


def mixture(*parts: tuple[float, float, float]) -> Shape:
    """Each part is a share, and the two parameters of its beta. A parameter of 0 puts it at exactly 0 or 1."""
    shares, alphas, betas = np.array(parts).T

    def draw(rng: np.random.Generator, problems: int) -> Floats:
        part = rng.choice(len(parts), problems, p=shares)
        alpha, beta = alphas[part], betas[part]
        return np.select([alpha == 0, beta == 0], [0.0, 1.0], rng.beta(alpha + (alpha == 0), beta + (beta == 0)))

    return draw


PILED = {
    "Peaks near 0 and 1, flat between": mixture((0.35, 1, 60), (0.35, 60, 1), (0.3, 1, 1)),
    "Peaks near 0, 1/2 and 1": mixture((0.35, 0.5, 40), (0.35, 40, 0.5), (0.3, 10, 10)),
    "Exactly 0 or 1, or a hump": mixture((0.3, 0, 1), (0.4, 1, 0), (0.3, 3, 3)),
    "A peak near 0, and a hump at 0.7": mixture((0.5, 0.5, 50), (0.5, 7, 3)),
    "Beta(0.2, 0.2)": mixture((1, 0.2, 0.2)),
}
OTHERS = {
    "Uniform": mixture((1, 1, 1)),
    "Beta(2, 5)": mixture((1, 2, 5)),
    "Beta(0.4, 2)": mixture((1, 0.4, 2)),
    "Beta(20, 20)": mixture((1, 20, 20)),
    "Humps at 1/4 and 3/4": mixture((0.5, 5, 15), (0.5, 15, 5)),
}


class Scores(NamedTuple):
    """Squared errors over the true prior's, and the share of true rates within the fit's intervals."""

    counting: float
    beta_binomial: float
    fit: float
    covered: float


def beta_binomial_rates(right: Counts) -> Floats:
    """Gives posterior means under one beta, with a weak normal prior on its log parameters."""
    hits = np.arange(SEEN + 1)
    problems = np.bincount(right, minlength=SEEN + 1)

    def loss(logs: Floats) -> float:
        alpha, beta = np.exp(logs)
        likelihood = problems @ (betaln(alpha + hits, beta + SEEN - hits) - betaln(alpha, beta))
        return float(logs @ logs / (2 * 1.5**2) - likelihood)

    alpha, beta = np.exp(minimize(loss, np.zeros(2), method="Nelder-Mead").x)
    return np.asarray((alpha + right) / (alpha + beta + SEEN))


def true_rates_by_count(shape: Shape, rng: np.random.Generator) -> Floats:
    rates = shape(rng, 200_000)
    likelihoods = (rates**hits * (1 - rates) ** (SEEN - hits) for hits in range(SEEN + 1))
    return np.array([np.average(rates, weights=likelihood) for likelihood in likelihoods])


def judge(shape: Shape, problems: int, repeats: int, seed: int = 0) -> Scores:
    rng = np.random.default_rng(seed)
    best = true_rates_by_count(shape, rng)
    errors = np.zeros(4)
    covered = []
    for _ in range(repeats):
        rates = shape(rng, problems)
        right = rng.binomial(SEEN, rates)
        held_out = rng.binomial(HELD_OUT, rates) / HELD_OUT
        drawn = np.full(problems, SEEN)
        found = fit_prior(right, drawn).posterior(right, drawn)
        guesses = np.array([best[right], right / SEEN, beta_binomial_rates(right), found.rate])
        errors += ((guesses - held_out) ** 2).mean(1)
        covered.append((found.low <= rates) & (rates <= found.high))
    counting, beta_binomial, fit = errors[1:] / errors[0]
    return Scores(counting, beta_binomial, fit, float(np.mean(covered)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, nargs="+", default=[1000, 30], help="the sizes of the runs")
    parser.add_argument("--repeats", type=int, default=50, help="how many runs of each size and shape")
    args = parser.parse_args()
    for problems in args.problems:
        rows = [["Rates", "Counting", "Beta-binomial", "graft", "Covered"]]
        for name, shape in (PILED | OTHERS).items():
            *errors, covered = judge(shape, problems, args.repeats)
            rows.append([name, *(f"{error:.3f}" for error in errors), f"{covered:.1%}"])
        print(FORMATS["markdown"](f"{problems:,} problems", rows))


if __name__ == "__main__":
    main()
