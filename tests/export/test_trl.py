"""Fine-tuning rows, under TRL's own data preparation and the real chat templates that it ships."""

import sys
from pathlib import Path

import pytest
from jinja2 import TemplateError

from graft.export.chats import ChatFormat
from graft.export.replies import FinishedReply
from tests.support.training import imported

trl = pytest.importorskip("trl")
pytestmark = pytest.mark.usefixtures("undrawn")
TEMPLATES = Path(trl.__file__).parent / "chat_templates"
ANSWER = "It is \\boxed{5}."
HARMONY = "<|channel|>analysis<|message|>Add.<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    ("template", "format", "suffix", "generated"),
    [
        ("smollm2", None, ".jsonl", f"{ANSWER}<|im_end|>"),
        ("qwen3", "trl", ".jsonl", f"<think>\nAdd.\n</think>\n\n{ANSWER}<|im_end|>"),
        ("qwen3_8", None, ".parquet", f"Add.\n</think>\n\n{ANSWER}<|im_end|>"),
        ("nemotron_3_nano", "trl", ".jsonl", f"Add.\n</think>\n{ANSWER}<|im_end|>"),
        ("olmo3_think", "trl", ".jsonl", f"Add.\n</think>\n\n{ANSWER}</s>"),
        ("gptoss", "trl", ".parquet", f"{HARMONY}{ANSWER}<|return|>"),
    ],
)
def test_trl_trains_on_what_the_model_generated_and_nothing_else(
    tmp_path, monkeypatch, template, format, suffix, generated
):
    # Once another test has imported marimo, transformers takes this for a notebook, and wants IPython.
    monkeypatch.delitem(sys.modules, "marimo", raising=False)
    from datasets import Dataset

    from tests.support.models import tiny_model, tiny_tokenizer

    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = (TEMPLATES / f"{template}.jinja").read_text()
    tokenizer.save_pretrained(tmp_path / "model")
    run = imported(tmp_path, [({}, {"greedy": generated}), ({}, {"greedy": ANSWER})], model=str(tmp_path / "model"))
    file = run.export("recovered", tmp_path / f"train{suffix}", format=format)

    load = Dataset.from_parquet if suffix == ".parquet" else Dataset.from_json
    trainer = trl.SFTTrainer(
        tiny_model("llama"),
        trl.SFTConfig(tmp_path / "out", use_cpu=True, bf16=False, max_length=None, report_to="none"),
        train_dataset=load(str(file), cache_dir=tmp_path / "cache"),
        processing_class=tokenizer,
    )
    learnt = [tokenizer.decode([label for label in row["labels"] if label != -100]) for row in trainer.train_dataset]
    assert learnt[0].rstrip() == generated
    assert ANSWER in learnt[1] and "Q1?" not in learnt[1]


def test_thinking_is_rendered_by_every_template_that_can_render_it():
    from transformers.utils.chat_template_utils import render_jinja_template

    def renders_thinking(template, message):
        try:
            (text,), _ = render_jinja_template([[*chat, message]], chat_template=template, bos_token="", eos_token="")
        except (TemplateError, TypeError):
            return False
        return text.count("Ponder.") == 1

    chat = [{"role": "user", "content": "Q?"}]
    reply = FinishedReply(ANSWER, "Ponder.", "<think>", "</think>")
    apart = {"role": "assistant", "content": ANSWER, "reasoning_content": "Ponder.", "thinking": "Ponder."}
    inline = {"role": "assistant", "content": f"<think>Ponder.</think>{ANSWER}"}
    # One template of each model: the others are its revisions, and TRL's versions for training.
    files = [file for file in TEMPLATES.glob("*.jinja") if "_training" not in file.name and "_v" not in file.name]
    assert len(files) > 20
    for file in files:
        template = file.read_text()
        message = ChatFormat(template).message(reply, chat)
        if renders_thinking(template, apart):
            assert message["content"] == ANSWER and renders_thinking(template, message), file.name
        elif renders_thinking(template, inline) and "reasoning_content" not in template:
            assert message == inline, file.name
