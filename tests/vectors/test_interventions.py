"""Vector files, donors and `site.problem`, through a whole run."""

import pickle

import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

import graft
from graft.arms.registry import parse_arm
from graft.edits import DONORS
from graft.models.checkpoints import Checkpoint
from graft.problems import seeded_order
from graft.problems.blinding import without_gold
from graft.vectors.definitions import built_in, check_own_vectors, lookup
from tests.support.helpers import stored, write_jsonl
from tests.support.models import save_checkpoint
from tests.support.places import expected_logits, forward

pytestmark = pytest.mark.usefixtures("undrawn")
QUICK = {"probes": 0, "controls": "none", "scope": "all", "k": 1, "progress": False}


def greedy_under(model, run, problem, name, own):
    """The stored chain, and the one that a hook gives."""
    ledger = run._contents.ledger
    chain = ledger.chain(ledger.current(problem.key)[name])
    logits = expected_logits(model, ledger.prompt_tokens(problem.key), chain.tokens, parse_arm(name), own)
    assert list(chain.tokens) == logits.argmax(-1).tolist()
    return chain


def test_a_saved_vector_steers_beside_its_random_control_and_may_not_change(study, tmp_path):
    calm, file = torch.randn(48, generator=torch.Generator().manual_seed(0)), tmp_path / "v.safetensors"
    save_file({"calm": calm[None].double(), "for-another-model": torch.ones(7)}, file)
    settings = QUICK | {"vectors": file, "grafts": "add:calm*2", "at": "every,step:2", "component": "mlp"}
    settings["nulls"] = "per-problem"
    run = graft.run(study, limit=2, out=tmp_path / "run", **settings | {"controls": "resample"})
    model = AutoModelForCausalLM.from_pretrained(study.model)
    for problem in run._contents.ledger.problems.values():
        for name in ("add:calm*2@1.mlp/every", "add:random:calm*2@1.mlp/step:2"):
            greedy_under(model, run, problem, name, lambda _: calm)
    save_file({"calm": -calm}, file)
    with pytest.raises(graft.GraftError, match=r"calm.* is not the one"):
        graft.run(study, out=run.path, **settings)


MINE = "import graft\nSCALE = 2\n@graft.vector('mine')\ndef mine(site, rng):\n    return SCALE * {}\n"
SECOND = "@graft.vector('second')\ndef second(site, rng):\n    return -site.last\n"


@pytest.mark.parametrize(
    ("body", "old", "new", "part"),
    [
        ("site.last", "SCALE = 2", "SCALE = 3", "its values"),
        ("site.states[:40].mean(0)", ":40", ":35", "its file"),  # the made-up site has fewer states
        ("site.last * len(site.problem.id)", "SCALE = 2", "SCALE = 3", "its file"),  # and it has no problem
    ],
    ids=["constant", "code", "no signature"],
)
def test_a_changed_vector_is_refused(study, tmp_path, body, old, new, part):
    file = tmp_path / "mine.py"
    file.write_text(MINE.format(body))
    settings = QUICK | {"vectors": file, "grafts": "mine", "limit": 1, "out": tmp_path / "run"}
    graft.run(study, **settings)
    graft.run(study, **settings)
    file.write_text(MINE.format(body).replace(old, new))
    with pytest.raises(graft.GraftError, match=f"vector mine.* a change in {part}"):
        graft.run(study, **settings)


def test_a_file_may_gain_a_vector_before_a_resume(study, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(MINE.format("site.last"))
    settings = QUICK | {"vectors": file, "limit": 1, "out": tmp_path / "run"}
    graft.run(study, grafts="mine", **settings)
    file.write_text("import torch\n" + MINE.format("site.last") + SECOND)
    ledger = graft.run(study, grafts="mine,second", **settings)._contents.ledger
    (problem,) = ledger.problems.values()
    assert {"mine@1", "second@1"} <= set(ledger.current(problem.key))


@pytest.mark.parametrize(
    ("file", "content", "settings", "words"),
    [
        ("v.safetensors", {"calm": torch.ones(47)}, {}, "width of 47.* 48"),
        ("v.safetensors", {"calm": torch.ones(2, 2, 48)}, {}, r"shape \(2, 2, 48\)"),
        ("v.safetensors", {"calm": torch.full((48,), torch.nan)}, {}, "NaN"),
        ("v.safetensors", {"zero": torch.ones(48)}, {}, "built-in"),
        ("v.safetensors", {"noise": torch.ones(48)}, {}, "built-in"),
        ("v.py", b"import graft\ngraft.vector('avg-rest')(lambda site, _: site.last)", {}, "built-in"),
        ("v.safetensors", {"layers.3": torch.ones(48)}, {}, "cannot name a vector"),
        ("v.safetensors", {}, {}, "no tensors"),
        ("v.safetensors", pickle.dumps([1.0] * 48), {}, "not a safetensors file"),
        ("v.safetensors", None, {}, "No such file"),
        ("v.PT", pickle.dumps(range(48), 2), {}, "never loads pickled code"),
        ("v.py", b"import graft, torch\ngraft.vector('calm')(lambda *_: torch.ones(5))", {}, r"shape \(5,\)"),
        ("v.py", b"", {"grafts": "zero", "at": "middle"}, "not a place"),
        ("v.py", b"", {"grafts": "zero", "component": "head"}, "not a component"),
        ("v.py", b"", {"grafts": "twin"}, "Add --twins"),
    ],
)
def test_faults_are_named_before_weights_load(study, tmp_path, monkeypatch, file, content, settings, words):
    monkeypatch.setattr(Checkpoint, "load", None)
    if isinstance(content, dict):
        save_file(content, tmp_path / file)
    elif content is not None:
        (tmp_path / file).write_bytes(content)
    with pytest.raises(graft.GraftError, match=words):
        graft.run(study, out=tmp_path / "run", vectors=tmp_path / file, **{"grafts": "calm"} | settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", [*built_in(), *DONORS])
def test_no_vector_takes_a_built_in_name(name):
    before = lookup(name)
    with pytest.raises(graft.GraftError, match="built-in"):
        graft.vector(name)(lambda site, rng: site.last)
    assert lookup(name) is before
    with pytest.raises(graft.GraftError, match=f"your own vector named '{name}'"):
        check_own_vectors(["calm", name])


def test_a_block_without_the_component_is_named_before_weights_load(study, tmp_path, monkeypatch):
    model = save_checkpoint(tmp_path / "lfm2", "lfm2")
    monkeypatch.setattr(Checkpoint, "load", None)
    with pytest.raises(graft.GraftError, match=r"Block 0 .* no attn"):
        graft.run(study, model=model, layer=0, component="attn", out=tmp_path / "run")


def test_donors_are_a_solved_twin_and_a_neighbour_in_any_shard(study, tmp_path):
    story = "Anna has {} apples in a basket. Peter brings nothing today. How many apples does Anna have, modulo 4?"
    data = write_jsonl(tmp_path / "a.jsonl", [{"question": story.format(i), "answer": i % 4} for i in range(2, 12)])
    settings = QUICK | {"data": data, "grafts": "twin,other", "at": "last,step:1", "twins": "builtin", "twin_count": 2}
    run = graft.run(study, out=tmp_path / "run", **settings)
    model, ledger = AutoModelForCausalLM.from_pretrained(study.model), run._contents.ledger
    order, applied = seeded_order([p for p in ledger.problems.values() if not p.twin_of], 0), []

    def last_state(donor):
        states = []
        forward(model, ledger.prompt_tokens(donor.key), parse_arm("twin@1"), lambda _, made: states.extend(made))
        return states[-1]

    for problem, other in zip(order, [order[1], *order], strict=False):
        solved = [p for p in ledger.problems.values() if p.twin_of == problem.id and ledger.results(p.key)["greedy"]]
        lent, unrelated = last_state(solved[0]) if solved else None, last_state(other)
        greedy_under(model, run, problem, "other@1", lambda _, v=unrelated: v)
        applied.append(greedy_under(model, run, problem, "twin@1", lambda _, v=lent: v).applied)
        assert applied[-1] == bool(solved)
    assert set(applied) == {True, False}
    for shard in ("0/2", "1/2"):
        graft.run(study, out=tmp_path / "shards", shard=shard, **settings)
    assert sorted(map(str, stored(tmp_path / "shards"))) == sorted(map(str, stored(run.path)))


def test_a_vector_sees_the_problem_and_never_its_gold(study, tmp_path):
    seen = []

    @graft.vector("nosy")
    def nosy(site, rng):
        seen.append(site.problem)
        return site.last

    rows = [{"id": "a", "question": "One?", "key": "1", "topic": "sums", "Worked Solution": "So 1"}]
    data = write_jsonl(tmp_path / "a.jsonl", rows)
    graft.run(study, data=data, gold_column="key", grafts="nosy", out=tmp_path / "run", **QUICK | {"probes": 1})
    assert {(p.id, p.question, p.columns["topic"]) for p in seen} == {("a", "One?", "sums")}
    assert not any("1" in repr(problem) for problem in seen)


def test_golds_are_hidden_at_any_depth():
    chat = [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "7"}]
    row = {"reward_model": {"ground_truth": "7", "style": "rule"}, "extra_info": '{"answer": 7, "index": 0}'}
    row |= {"messages": chat, "Equation": "3+4", "extra.Final Answer": 7, "answer_choices": ["a"], "distractor1": "a"}
    kept = {
        "reward_model": {"style": "rule"},
        "extra_info": {"index": 0},
        "messages": chat[:1],
        "answer_choices": ["a"],
    }
    assert without_gold(row) == kept
