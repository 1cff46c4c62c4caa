"""Think markers in prompts and chains, on tiny tokenizers."""

import json

import pytest

import graft
from graft.grading.find.thinking import without_thinking
from graft.models.markers import KNOWN
from graft.models.prompts import Prompter
from graft.records import Problem
from graft.rollouts import RolloutReader
from tests.support.helpers import exported
from tests.support.models import save_checkpoint, tiny_tokenizer

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\\n' }}{% endfor %}"
    "<|im_start|>assistant{{ '\\n' }}"
)
QWEN3 = CHATML + "{% if enable_thinking is false %}{{ '<think>\\n\\n</think>\\n\\n' }}{% endif %}"
OPENING = CHATML + "{{ '<think>\\n' }}"
ASKED = "<|im_start|>user\nWhat is 4+4?<|im_end|>\n<|im_start|>assistant\n"


def tokenizer_with(specials, template=None):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": list(specials)})
    tokenizer.chat_template = template or tokenizer.chat_template
    return tokenizer


def ids(tokenizer, text):
    return tuple(tokenizer(text, add_special_tokens=False).input_ids)


@pytest.mark.parametrize("markers", KNOWN, ids=lambda markers: markers.opens)
def test_markers_survive_and_close_their_own_block(markers):
    tokenizer = tokenizer_with(markers.tokens)
    prompter, thought = Prompter(tokenizer, ""), ids(tokenizer, markers.opens + " so 7")
    thinking = prompter.thinking(len(thought))
    tokens = list(thought)
    while (forced := thinking.forced((5,), tokens)) is not None:
        tokens.append(forced)
    text = prompter.decode([*tokens, *ids(tokenizer, "It is 8.</s>")])
    assert text == f"{markers.opens} so 7{markers.closing}It is 8."
    assert without_thinking(text).strip() == "It is 8."
    assert without_thinking(prompter.decode(thought)) == ""
    assert prompter.thinking(len(tokens)).forced((5,), tokens) is None


def test_an_end_token_alone_stays_hidden():
    tokenizer = tokenizer_with(["<|end|>", "<|start|>"])
    assert Prompter(tokenizer, "").decode(ids(tokenizer, "<|start|>a<|end|>")) == "a"


@pytest.mark.parametrize("template", [QWEN3, CHATML, OPENING], ids=["switched", "plain", "opening"])
@pytest.mark.parametrize("block", ["", "<think>\n", "<think>\n\n</think>\n\n"])
def test_a_stripped_prompt_keeps_its_think_block(template, block):
    tokenizer = tokenizer_with(["<|im_start|>", "<|im_end|>"], template)
    stripped = tokenizer.decode(ids(tokenizer, ASKED + block), skip_special_tokens=True)
    problem = RolloutReader().read({"input": stripped, "output": "", "gts": "8"}).problem
    assert Prompter(tokenizer, "").encode(problem) == ids(tokenizer, ASKED + block)


def test_a_think_block_of_special_tokens_is_restored():
    tokenizer = tokenizer_with(["<|im_start|>", "<|im_end|>", "<think>", "</think>"], QWEN3)
    original = ids(tokenizer, ASKED + "<think>\n\n</think>\n\n")
    chat = ({"role": "user", "content": "What is 4+4?"},)
    problem = Problem("p", "What is 4+4?", "8", None, chat, tokenizer.decode(original, skip_special_tokens=True))
    assert Prompter(tokenizer, "").encode(problem) == original


def test_verls_log_with_thinking_off(shared_data):
    row = json.loads((shared_data / "layouts/verl_thinking_off.jsonl").read_text().splitlines()[0])
    tokenizer = tokenizer_with(["<|im_start|>", "<|im_end|>"], QWEN3)
    prompt = Prompter(tokenizer, "").encode(RolloutReader().read(row).problem)
    assert tokenizer.decode(prompt, skip_special_tokens=True) == row["input"]
    assert tokenizer.decode(prompt).startswith("<|im_start|>user")


def test_a_run_grades_no_thinking_that_its_prompt_opened(study, tmp_path, undrawn):
    folder = save_checkpoint(tmp_path / "model", num_hidden_layers=2)
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template += "<think>"
    tokenizer.save_pretrained(folder)
    run = graft.run(study, model=folder, limit=2, probes=0, out=tmp_path / "run", progress=False)
    cut = [chain for chain in exported(run) if chain["stop"] == "length"]
    assert any("\\boxed" in chain["text"] for chain in cut)
    assert all(chain["text"].startswith("<think>") and not chain["correct"] for chain in cut)
