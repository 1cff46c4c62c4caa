"""What makes the pipeline fast changes no text, record or grade, and loses no chain. Nothing here is timed."""

import json
import random
import signal
import threading
import zlib
from concurrent.futures import Future
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from tokenizers import Tokenizer, decoders
from tokenizers.models import BPE
from transformers import PreTrainedTokenizerFast

import graft
from benchmarks.pipeline import Replay
from graft.backends import Round
from graft.backends.local import LocalBackend
from graft.engine.base import Finished
from graft.errors import Interrupted
from graft.grading.rules import Rules
from graft.grading.sandbox.worker import WORKER
from graft.models.checkpoints import Checkpoint, open_checkpoint
from graft.models.prompts import Prompter
from graft.pipeline.execute import execute
from graft.pipeline.plan import first_plan
from graft.pipeline.prepare import prepare
from graft.pipeline.solve import solve
from graft.records import Chain
from graft.store.journal import Journal, read_at
from graft.store.ledger import Graded
from tests.support.helpers import exported, stored
from tests.support.models import tiny_tokenizer

TEXT = "It 's 3 , is n't it ? Yes . <think>naïve 数学 🙂</think>  \\boxed{7}\n\n"


def smollm():
    try:
        return open_checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct").tokenizer
    except graft.GraftError:
        pytest.skip("SmolLM2 cannot be downloaded")


def pieces(kind=PreTrainedTokenizerFast):
    """As Llama 2 and Gemma decode: a token's text depends on its neighbours."""
    names = ["</s>", "▁", "▁a", "▁.", "b", *(f"<0x{byte:02X}>" for byte in range(256))]
    core = Tokenizer(BPE({name: i for i, name in enumerate(names)}, [], byte_fallback=True))
    steps = decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)
    core.decoder = decoders.Sequence(list(steps))
    return kind(tokenizer_object=core, eos_token="</s>")


class Shouting(PreTrainedTokenizerFast):
    def _decode(self, *args, **kwargs):
        return super()._decode(*args, **kwargs).upper()


@pytest.mark.parametrize("make", [smollm, tiny_tokenizer, pieces, lambda: pieces(Shouting)])
def test_texts_are_those_of_transformers_one_by_one(make):
    tokenizer, rng = make(), random.Random(0)
    tokenizer.clean_up_tokenization_spaces = True
    tokenizer.add_tokens(["é→ plain", "éĠ", "  "])
    tokenizer.add_tokens(["<think>", "</think>", "<｜end｜>"], special_tokens=True)
    hidden = {
        i for i, token in tokenizer.added_tokens_decoder.items() if token.special and "think" not in token.content
    }
    ids, whole = range(len(tokenizer) + 3), tokenizer.encode(TEXT)  # models have rows beyond the vocabulary
    awkward = [*ids[:300], *ids[-12:]]  # special tokens and lone bytes
    chains = [(), tuple(ids), *([i] for i in awkward), *(whole[:n] for n in range(len(whole) + 1))]
    chains += [rng.choices(pool, k=rng.randrange(40)) for pool in (ids, awkward) for _ in range(300)]
    texts = Prompter(tokenizer, "").decode_all(chains)
    visible = ([token for token in chain if token not in hidden] for chain in chains)
    assert texts == [tokenizer.decode(chain, clean_up_tokenization_spaces=False) for chain in visible]
    assert any("\ufffd" in text for text in texts) and any("<think>" in text.lower() for text in texts)


def test_lines_are_those_of_the_json_module(tmp_path):
    texts = ["", '"tokens":null', 'é\u2028\ud800\\"tokens":null\n', "é", "".join(map(chr, range(127))), "\x7f"]
    records = [{"text": t, "tokens": ids, "cap": None} for t in texts for ids in (None, (), [0], (1, -1, 2**70))]
    journal = Journal(tmp_path)
    places = journal.append(records[:5]) + journal.append(records[5:])
    journal.close()
    lines = [json.dumps(record, separators=(",", ":")) for record in records]
    sealed = [f'{line[:-1]},"crc":"{zlib.crc32(line[:-1].encode()):08x}"}}\n' for line in lines]
    assert places[0].shard.read_text() == "".join(sealed)
    assert list(map(read_at, places)) == list(map(json.loads, lines))


@pytest.fixture
def job(study, tmp_path):
    return prepare(study.replace(out=tmp_path / "run", probes=0, max_new_tokens=100))


@pytest.fixture
def engine(job, monkeypatch):
    """Replies of many lengths. Only problems whose gold is 0 are ever solved."""
    rng, finished = random.Random(0), {}
    for problem in job.problems:
        for arm in job.design.arms:
            tokens = job.checkpoint.tokenizer.encode(f"{'.' * rng.randrange(12)}\\boxed{{0}}")
            finished[problem.key, arm.name] = Finished(problem.key, arm, (*tokens, 2), "eos")
    engine = Replay(finished, step_seconds=0)
    monkeypatch.setattr("graft.backends.local.build_engine", engine.build)
    monkeypatch.setattr(Checkpoint, "load", lambda *_: SimpleNamespace(device=torch.device("cuda")))
    return engine


def solving(job, device="cuda"):
    solver = LocalBackend(job.study, job.checkpoint, SimpleNamespace(device=torch.device(device)), job.rules)
    return solve(solver, Round(first_plan(job.header, job.problems)), job.problems)


def test_a_steps_chains_are_graded_during_the_next(job, engine, monkeypatch):
    step, begin, begun = engine.step, Rules.begin, threading.Semaphore(0)
    last = []

    def waiting_step():
        assert all(begun.acquire(timeout=30) for _ in last)
        last[:] = step()
        return list(last)

    def counting(*args):
        begun.release()
        return begin(*args)

    monkeypatch.setattr("graft.backends.local._GROUP_STEPS", 1)
    plain = [update.records for update in solving(job)]
    monkeypatch.setattr(engine, "step", waiting_step)
    monkeypatch.setattr(Rules, "begin", counting)
    monkeypatch.setattr("graft.backends.local._SHORT_STEP_SECONDS", -1)
    assert [update.records for update in solving(job)] == plain


def test_a_lone_chain_does_not_wait_for_its_group(job, engine):
    short = job.problems[0].key, "greedy"
    for key, done in engine.finished.items():
        engine.finished[key] = replace(done, tokens=(2,) if key == short else (40,) * 90)
    for update in solving(job):
        if any(isinstance(record, Chain) for record in update.records):
            break
    assert engine.chains == 1 and engine.steps <= 17


def test_a_run_has_the_arms_and_grades_that_its_replies_imply(job, engine):
    execute(job, show_progress=False)
    golds, rows = {problem.id: problem.gold for problem in job.problems}, exported(job.folder.path)
    assert len(rows) == engine.chains == 6 * 4 + 18 * len(job.design.arms)
    assert all(row["correct"] == (golds[row["problem_id"]] == "0") for row in rows)


def test_slow_grades_bound_the_problems_begun_and_change_no_chain(job, engine, monkeypatch):
    def records(updates, kind):
        return {record for update in updates for record in update.records if isinstance(record, kind)}

    plain, begin, held, updates, most = list(solving(job)), Rules.begin, [], [], 0

    def holding(*args):
        held.append((Future(), begin(*args)))
        return held[-1][0]

    monkeypatch.setattr(Rules, "begin", holding)
    monkeypatch.setattr("graft.backends.solver._BACKLOG", 10)
    monkeypatch.setattr("benchmarks.pipeline.BATCH", 4)
    for update in solving(job):
        updates.append(update)
        most = max(most, len(held))
        if held and not engine.pending and not update.tokens:
            future, grade = held.pop()
            future.set_result(grade)
    assert 10 <= most < 60  # of 312: the bound, and the arms of the problems that were begun
    assert all(records(updates, kind) == records(plain, kind) for kind in (Chain, Graded))


def fail():
    raise RuntimeError("the device failed")


def interrupt(times):
    for _ in range(times):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("method", "stop", "error"),
    [
        ("step", fail, RuntimeError),
        ("submit", fail, RuntimeError),
        ("step", lambda: interrupt(1), Interrupted),
        ("step", lambda: interrupt(2), Interrupted),
    ],
    ids=["error", "error_in_submit", "ctrl_c", "ctrl_c_twice"],
)
def test_a_stop_saves_every_finished_chain(job, engine, monkeypatch, method, stop, error):
    original = getattr(engine, method)

    def stopping(*args):
        if engine.chains > 30:
            stop()
        return original(*args)

    monkeypatch.setattr(engine, method, stopping)
    with pytest.raises(error):
        execute(job, show_progress=False)
    assert len(stored(job.folder.path)) == engine.chains > 30 and WORKER.limit is None


@pytest.mark.parametrize(("device", "limit"), [("cpu", 1), ("cuda", 7)])
def test_algebra_leaves_decoding_its_cores(job, engine, monkeypatch, device, limit):
    monkeypatch.setattr("graft.backends.local.usable_cores", lambda: 8)
    assert {WORKER.limit for update in solving(job, device) if update.tokens} == {limit}
    assert WORKER.limit is None
