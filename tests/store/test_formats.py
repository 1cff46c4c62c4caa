"""A run of each released format opens whole. Never regenerate a fixture: add one for a new format."""

import json
import shutil
from pathlib import Path

import pytest

import graft
from graft.models.checkpoints import open_checkpoint
from graft.store.header import FORMAT
from tests.support.helpers import exported

FIXTURES = Path(__file__).parents[1] / "fixtures"


def within(old, new):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return new == pytest.approx(old) if isinstance(old, float) else new == old


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_an_old_run_opens_whole(version, tmp_path, undrawn):
    run = graft.open_run(shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "run"))
    expected = json.loads((FIXTURES / f"format-{version}.json").read_text())
    assert within(expected["summary"], run.summary())
    for what, table in expected["tables"].items():
        rows = run.table(what)
        assert len(rows) == table["rows"] and set(table["columns"]) <= set(rows.columns)
    assert run.report().stat().st_size


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_run_with_chains_taken_away_resumes_to_the_same_tokens(version, checkpoint, tmp_path, undrawn):
    folder = shutil.copytree(FIXTURES / f"format-{version}", tmp_path / "run")
    before, header = exported(folder), json.loads((folder / "run.json").read_text())
    # The same seeded weights, saved by whichever transformers is here.
    header["model"]["identity"] = open_checkpoint(str(checkpoint)).identity
    (folder / "run.json").write_text(json.dumps(header))
    (shard,) = folder.glob("chains/*")
    shard.write_text("".join(shard.read_text().splitlines(True)[:5]))
    assert {row["arm"][:4] for row in before} == {"samp", "gree", "zero", "avg*", "bran"}
    assert exported(graft.run(out=folder, model=checkpoint, device="cpu", progress=False)) == before


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(graft.GraftError, match="Upgrade graft"):
        graft.open_run(tmp_path)
