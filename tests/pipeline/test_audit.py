from collections import defaultdict

import pytest

import graft
from tests.support.helpers import exported

pytestmark = pytest.mark.usefixtures("undrawn")


def test_an_audit_feeds_the_rates_and_the_rest_stop_at_a_right_chain(study, finished, tmp_path):
    run = graft.run(study, out=tmp_path, audit=3)
    full, cheap = defaultdict(list), defaultdict(list)
    for results, source in ((full, finished), (cheap, run)):
        for row in exported(source):
            results[row["problem_id"]].append(row["correct"])
    stratum = [name for name, results in full.items() if not any(results[:3])]
    whole = [name for name in stratum if cheap[name] == full[name]]
    stopped = [name for name in stratum if name not in whole]
    assert stopped and all(cheap[name] == full[name][: full[name].index(True) + 1] for name in stopped)

    summary = run.summary()
    assert summary["recovery"]["grafts"]["n"] == summary["recovery"]["resample"]["n"] == 3 <= len(whole)
    assert summary["verdicts"] == finished.summary()["verdicts"]
    assert graft.run(out=tmp_path, audit=99).summary()["recovery"] == finished.summary()["recovery"]
