"""`--sequential` at an endpoint."""

import graft
from tests.support.helpers import stored


def test_a_server_that_is_always_right_is_asked_for_one_sample_outside_the_tenth(hosted, undrawn):
    run = graft.run(hosted, limit=24, k=3, sequential=True)
    samples = [chain for chain in stored(run.path) if chain["arm"].startswith("sample")]
    assert len(samples) == 10 * 3 + 14
    assert run.summary()["verdicts"]["solved"] == 24
