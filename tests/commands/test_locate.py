"""A planted model whose every token is a sentence, and depends only on the one before."""

import json

import numpy as np
import pytest
import torch
from scipy.stats import fisher_exact
from transformers import LlamaConfig, LlamaForCausalLM

import graft
from graft.analyses.locating.numbers import largest_of
from graft.util.sentences import sentence_starts
from tests.support.helpers import assert_refused, exported, write_jsonl
from tests.support.models import tiny_tokenizer

pytestmark = pytest.mark.usefixtures("undrawn")
GOOD = [f"A sound turn, number {n}.\n" for n in range(5)]
# The slip is the likeliest single sentence, so greedy takes it, and most samples do not.
NEXT = {
    "]": {"Read it.\n": 1},
    "Read it.\n": {"Plan it.\n": 1},
    "Plan it.\n": {"The slip.\n": 1.2, **dict.fromkeys(GOOD, 1)},
    "The slip.\n": {"Go on.\n": 1},
    "Go on.\n": {"\\boxed{8}": 1},
    **{turn: {"\\boxed{7}": 1} for turn in [*GOOD, "nudge"]},
    **{box: {"</s>": 1} for box in ("\\boxed{7}", "\\boxed{8}")},
}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder, tokenizer = tmp_path_factory.mktemp("planted"), tiny_tokenizer()
    tokenizer.add_tokens([text for text in NEXT if text != "]"])
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), bos_token_id=1, eos_token_id=2, **sizes))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            weight.fill_("norm" in name)
        model.model.embed_tokens.weight[:, -1] = 1e-3
        for state, (text, following) in enumerate(NEXT.items()):
            model.model.embed_tokens.weight[tokenizer.convert_tokens_to_ids(text), state] = 1
            for token, weight in following.items():
                model.lm_head.weight[tokenizer.convert_tokens_to_ids(token), state] = (30 + np.log(weight)) / 4
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    graft.vector("nudge")(lambda site, _: torch.eye(16)[list(NEXT).index("nudge")] if site.layer == 1 else site.last)
    rows = [
        {"id": name, "question": f"{name}?", "answer": gold} for name, gold in (("slips", 7), ("right", 8), ("lost", 9))
    ]
    settings = {"k": 1, "grafts": "none", "controls": "none", "max_new_tokens": 8, "prompt": "{question}"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("graft.analyses.publish.write_report", lambda run: None)
        return graft.run(model=folder, data=write_jsonl(folder / "data.jsonl", rows), out=folder / "run", **settings)


def test_the_planted_sentence_and_block_are_found_and_nothing_runs_twice(planted, cli, monkeypatch):
    before = exported(planted), planted.summary()
    found = graft.locate(planted, "slips", samples=24, grafts="nudge,identity", progress=False)
    assert (found["fall"]["text"], found["fall"]["start"], found["fall"]["beyond_chance"]) == ("The slip.\n", 2, True)
    assert found["turning"]["blocks"] == [1] and found["turning"]["ungrafted"] is False
    assert sorted(found["figures"]) == ["blocks", "rate"]
    assert (exported(planted.path), graft.open_run(planted.path).summary()) == before

    monkeypatch.setattr("graft.pipeline.dispatch.load_model", None)
    flags = "--samples", 24, "--grafts", "nudge,identity"
    assert json.loads(cli("locate", planted.path, "slips", *flags, "--json").stdout) == found
    assert "The slip." in cli("locate", planted.path, "slips", *flags).stdout


def test_what_cannot_be_located_is_said(planted, cli):
    assert "no fall" in cli("locate", planted.path, "lost", "--samples", 4).stdout
    assert_refused(cli("locate", planted.path, "right"), "is right")
    assert_refused(cli("locate", planted.path, "slip"), "Did you mean 'slips'")
    assert_refused(cli("locate", planted.path, "slips", "--layer", 7), "out of range")


def test_a_flat_curve_gives_no_claim_and_one_pair_is_fishers_test():
    rng = np.random.default_rng(0)
    ps = [largest_of([(int(hits), 16) for hits in rng.binomial(16, 0.4, 10)])[2] for _ in range(300)]
    assert np.mean(np.array(ps) < 0.05) <= 0.06
    assert largest_of([(9, 16), (2, 12)])[2] == pytest.approx(fisher_exact([[9, 7], [2, 10]], "greater").pvalue)


def test_numbers_and_titles_end_no_sentence():
    text = "1. Mr. Lee pays $3.50 for tea. He has two.\n\nSo 7."
    assert [text[at:].split()[0] for at in sentence_starts(text)] == ["1.", "He", "So"]
