import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM

import graft
from graft.analyses.contents import Contents
from graft.arms.registry import parse_arm
from graft.pipeline import patching
from graft.pipeline.open_job import reopened
from graft.pipeline.tracing import Tracer
from tests.support.helpers import assert_refused, exported, no_figures, write_jsonl
from tests.support.models import hooked_logits

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def run(finished, tmp_path):
    return graft.open_run(shutil.copytree(finished.path, tmp_path / "run"))


@pytest.fixture
def no_files(monkeypatch):
    monkeypatch.setattr("graft.report.section.Section.figure", lambda *_: True)
    monkeypatch.setattr("graft.report.style.encoded", lambda _: {"png": b""})


def traces_of(run, problem):
    """As `run.trace` gives them, with the model loaded once. A few sampled grafts stand for all."""
    contents = Contents(run.path)
    found, _ = contents.find(problem)
    chains = [chain for chain, _ in contents.chains_of(found)]
    chains = [chain for chain in chains if "#" not in chain.arm or chain.arm.startswith("other@1..2/")]
    with reopened(run.path, graft.Study()) as job:
        tracer = Tracer(job, contents, found, chains)
        return {chain.arm: tracer.trace(chain) for chain in chains}


def test_a_map_is_scaled_kept_and_shown_with_no_model(run, cli, study, monkeypatch):
    result = cli("patch", run.path, "p12", "--from", "p3", "--over", "position", "--json")
    raw = json.loads(result.stdout)
    model = AutoModelForCausalLM.from_pretrained(study.model)
    for ids, name in ((raw["token_ids"], "log_prob"), (raw["donor_token_ids"], "donor_log_prob")):
        expected = hooked_logits(model, ids)[-1].log_softmax(-1)[raw["answer_ids"][0]]
        assert raw[name] == pytest.approx(expected.item(), abs=1e-4)
    assert "".join(raw["tokens"]).endswith("What is 12 mod 4?[you]The final answer is \\boxed{")
    blanks = [token for token, effect in zip(raw["tokens"], raw["effects"][0], strict=True) if effect is None]
    assert blanks == ["1", "2"] and len(raw["effects"]) == 4
    lead = raw["donor_log_prob"] - raw["log_prob"]
    assert raw["effects"][-1][-1] == pytest.approx(1 if raw["scaled"] else lead, abs=1e-3)
    assert raw["scaled"] == (lead >= 0.5) and (run.path / "patch" / raw.pop("figure")).stat().st_size

    reopened_run = graft.open_run(run.path)
    assert reopened_run.summary()["patches"] == [raw]
    assert any("␣" in label.get_text() for label in reopened_run.figure("patch").axes[0].get_yticklabels())
    assert "Which states of p3 make the gold of p12 likelier?" in reopened_run.report().read_text()


@pytest.mark.usefixtures("no_files")
def test_the_donors_state_at_the_end_has_an_effect_of_one(run, monkeypatch):
    monkeypatch.setattr(patching, "LEAST_LEAD", -100)
    assert graft.patch(run, "p1", "p2")["effects"][-1][-1] == pytest.approx(1, abs=1e-2)


@pytest.mark.usefixtures("no_files")
def test_the_twin_is_one_that_is_solved(twinned, cli, tmp_path):
    folder = shutil.copytree(twinned.path, tmp_path / "run")
    contents = Contents(folder)
    solved = [twin for twin in contents.twins if contents.ledger.results(twin.key)["greedy"]]
    result = cli("patch", folder, solved[0].twin_of, "--from", "twin", "--over", "head")
    assert f"on the prompt of {solved[0].id}." in result.stdout and "Head" in result.stdout
    (found,) = graft.open_run(folder).summary()["patches"]
    assert [len(row) for row in found["effects"]] == [4] * 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("patch p1 --from twin", "has no twin"),
        ("patch p1 --from p1", "its own donor"),
        ("patch p1 --from nobody", "no problem 'nobody'"),
        ("patch p1 --from p2 --over layer", "no map over"),
        ("show p1 --device cpu", "goes with --lens"),
        ("show p1 --lens --arms zero@9", "no chain"),
    ],
)
def test_a_bad_request_writes_nothing(run, cli, words, message):
    command, *rest = words.split()
    assert_refused(cli(command, run.path, *rest), message)
    assert not (run.path / "patch").exists() and not (run.path / "trace").exists()


@pytest.fixture(scope="module")
def varied(study, tmp_path_factory):
    """A problem with every kind of arm, under every rule of sampling. No reply can have its gold."""
    folder = tmp_path_factory.mktemp("varied")
    solution = "First add them up. Then take the rest. So it is 77."
    rows = [{"id": f"p{i}", "question": f"What is {i} and 70?", "answer": "77", "solution": solution} for i in (7, 10)]
    with no_figures():
        return graft.run(
            study,
            data=write_jsonl(folder / "rows.jsonl", rows),
            out=folder / "run",
            k=2,
            grafts="bos,other,ablate:noise",
            layer="1..2",
            at="every,prompt:2..5,token:r",
            component="block,head:1",
            graft_samples=1,
            controls="resample,branch,fork,hot",
            hints=0.5,
            turns=1,
            top_k=20,
            top_p=0.6,
            repetition_penalty=1.3,
            presence_penalty=0.7,
            max_new_tokens=8,
            probes=0,
            progress=False,
        )


def test_every_kind_of_chain_replays_as_it_was_decoded(varied):
    traces = traces_of(varied, "p7")
    arms = {name: parse_arm(name) for name in traces}
    assert {arm.kind for arm in arms.values()} == {"sample", "greedy", "graft", "branch", "fork", "hot", "hint", "turn"}
    for name, trace in traces.items():
        arm = arms[name]
        differing = int((trace.edited.likeliest != torch.tensor(trace.token_ids)).sum())
        if not arm.sampled:
            assert differing == arm.forces_token, name
        elif arm.edit:
            assert trace.edited is not trace.clean
        elif arm.kind != "hot":
            assert trace.marked == [], name
    greedy_grafts = [trace for name, trace in traces.items() if arms[name].edit and not arms[name].sampled]
    for kind in ("bos", "other", "ablate", "token:", "head:"):
        edited = [trace for trace in greedy_grafts if kind in trace.kept.arm]
        assert any(not torch.equal(trace.edited.log_prob, trace.clean.log_prob) for trace in edited), kind
    assert any(trace.marked for trace in greedy_grafts)


def test_a_trace_is_kept_and_shown_with_no_model(run, cli):
    problem = next(row["problem_id"] for row in exported(run) if row["arm"] == "zero@1")
    assert run.summary()["traces"] == []
    trace = run.trace(problem, "zero@1")
    assert trace.edited.states.shape == (len(trace.tokens), 4, 48)
    assert not trace.edited.states[0, 1].any() and trace.clean.states[0, 1].any()
    assert trace.table().query("marked").step.tolist() == trace.marked == run.summary()["traces"][0]["marked"]
    assert f"What happened in the chain zero@1 of {problem}?" in run.report().read_text()

    result = cli("show", run.path, problem, "--lens", "--arms", "zero@1")
    assert result.stdout.count("⟦") == len(trace.marked) and "Lens 3" in result.stdout
    assert sorted(file.suffix for file in (run.path / "trace").iterdir()) == [".json", ".pdf", ".png"]
    (file,) = (run.path / "trace").glob("*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"marked": [999]}))
    assert graft.open_run(run.path).summary()["traces"] == []


def test_imported_text_is_tokenised_and_marked(study, tmp_path):
    rows = [{"id": "a", "question": "What is 5 mod 4?", "answer": "1", "responses": ["It is seven, surely."] * 2}]
    run = graft.import_run(write_jsonl(tmp_path / "log.jsonl", rows), tmp_path / "run", model=study.model)
    trace = run.trace("a", "sample:0")
    assert "".join(trace.tokens) == "It is seven, surely." and trace.marked
    assert trace.kept.retokenised and trace.kept.sampler.assumed
