"""Sampled grafts beside a server of samples."""

import graft
from tests.backends.test_sample_endpoint import chains_of, served  # noqa: F401


def test_sampled_grafts_and_their_partners_come_from_the_engine(served, tmp_path, undrawn):  # noqa: F811
    study = served.replace(graft_samples=2, controls="resample")
    run = graft.run(study)
    local = chains_of(graft.run(study, sample_endpoint=None, scope="all", out=tmp_path / "local"))
    sampled = {name: chain for name, chain in chains_of(run).items() if "#" in name[1]}
    assert {arm for _, arm in sampled} == {"zero@1#0", "zero@1#1", "identity@1#0", "identity@1#1"}
    for (problem, arm), chain in sampled.items():
        same = f"sample:{study.k + int(arm[-1])}" if arm.startswith("identity") else arm
        assert chain.tokens == local[problem, same].tokens
    assert not any("#" in arm for arms in run.table("problems")["right_arms"] for arm in arms)
    assert [row["arm"] for row in run.summary()["sampled_grafts"]] == ["zero@1"]
