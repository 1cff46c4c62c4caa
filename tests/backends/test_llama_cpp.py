"""`--sample-endpoint` against llama.cpp's server on loopback."""

from pathlib import Path

import pytest

import graft
from graft.errors import GraftError
from graft.store.ledger import Ledger
from tests.backends.llama_cpp import llama_server, save_ascii_checkpoint
from tests.backends.test_sample_endpoint import chains_of

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture(scope="module")
def ascii_study(study, tmp_path_factory):
    model = save_ascii_checkpoint(tmp_path_factory.mktemp("ascii"))
    return study.replace(model=model, limit=6, probes=0, retries=0, grafts="zero")


def test_with_one_token_to_choose_from_its_samples_are_the_engines_greedy_chain(ascii_study, tmp_path):
    with llama_server(Path(ascii_study.model)) as (_, url):
        chains = chains_of(graft.run(ascii_study, sample_endpoint=url, top_k=1, out=tmp_path / "run"))
        other = save_ascii_checkpoint(tmp_path / "other", seed=1)
        with pytest.raises(GraftError, match="has another model"):
            graft.run(ascii_study, model=other, sample_endpoint=url, out=tmp_path / "refused")
    samples = [chain for chain in chains.values() if chain.arm.startswith("sample")]
    assert len(samples) >= 18 and not (tmp_path / "refused").exists()
    for sample in samples:
        greedy = chains[sample.problem, "greedy"]
        assert (sample.tokens, sample.text, sample.stop) == (greedy.tokens, greedy.text, greedy.stop)


def test_a_run_whose_server_is_killed_resumes_on_another(ascii_study, tmp_path, monkeypatch):
    study = ascii_study.replace(out=tmp_path / "run", concurrency=2, top_k=20)
    folder = Path(study.model)
    add = Ledger.add
    with llama_server(folder) as (process, url), monkeypatch.context() as patch:

        def kill_at_a_sample(ledger, records):
            if any(getattr(record, "arm", "").startswith("sample") for record in records):
                process.kill()
            add(ledger, records)

        patch.setattr(Ledger, "add", kill_at_a_sample)
        with pytest.raises(GraftError, match=f"stopped answering.*resume: graft run .*--sample-endpoint {url}"):
            graft.run(study, sample_endpoint=url, depth=8)
    kept = chains_of(graft.open_run(study.out))
    with llama_server(folder) as (_, url):
        chains = chains_of(graft.run(study, sample_endpoint=url))
    assert any(arm.startswith("sample") for _, arm in kept) and kept.items() <= chains.items()
    samples = [chain for (_, arm), chain in chains.items() if arm in ("sample:0", "sample:1", "sample:2")]
    assert len({chain.text for chain in samples}) == len(samples) == 18
