"""What another batch does to a chain, in words."""

from collections.abc import Iterator

from graft.analyses.base import Summary
from graft.analyses.noise.numbers import BatchNoise, NoiseResults
from graft.report.words import count, rate


def batch_noise(noise: BatchNoise) -> str:
    changed, recovered = noise.changed, noise.recovered
    return (
        f"With no graft, another batch alone changes {changed.hits:,} of {count(changed.n, 'greedy chain')} "
        f"({rate(changed)}), and turns {recovered.hits:,} right ({rate(recovered)})."
    )


def warnings(summary: Summary) -> Iterator[str]:
    results = summary.of(NoiseResults)
    if results.batch_invariant is False:
        unmeasured = "" if results.batch_noise or not summary.stratum else " `graft run` on it measures how much."
        yield f"Not all of this run was decoded so that a chain is the same in any batch and place.{unmeasured}"
