"""What a prompt holds and what ends a chain, on tiny tokenizers whose templates act as real ones do."""

import pytest
from tokenizers import processors

from graft import GraftError
from graft.interop.loaded import adopt
from graft.models.checkpoints import open_checkpoint
from graft.models.markers import HARMONY
from graft.models.prompts import Prompter
from graft.models.templates import spelled_turn_end, turn_ends_of
from graft.records import Problem
from tests.models.test_markers import CHATML, OPENING, QWEN3, ids, tokenizer_with
from tests.support.models import BOS, save_checkpoint, tiny_model, tiny_tokenizer

PROBLEM = Problem("p", "What is 4+4?", "8")
TURNS = ["<|im_start|>", "<|im_end|>"]
THINK = ["<think>", "</think>"]
# It cuts the thinking out of every reply, and leaves the model to open the block.
DROPPING = CHATML.replace("m.content", "m.content.split('</think>')[-1]")
# It writes an empty block into a last reply, for a model that never thinks.
MENTIONING = CHATML.replace(
    "{{ m.content }}",
    "{% if loop.last and m.role == 'assistant' and '</think>' not in m.content %}<think></think>{% endif %}"
    "{{ m.content }}",
)
OPTING_IN = "{% if enable_thinking %}<|think|>{% endif %}{# <|channel> <channel|> #}" + CHATML
CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}<|message|>"
    "{{ m.content }}{{ '<|return|>' if loop.last and m.role == 'assistant' else '<|end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)


@pytest.mark.parametrize("chat", [True, False])
def test_a_prefill_ends_every_kind_of_prompt(chat):
    tokenizer = tiny_tokenizer(chat)
    plain, prefilled = Prompter(tokenizer, "{question}"), Prompter(tokenizer, "{question}", prefill=" So")
    own = Problem("p", "What is 4+4?", "8", prompt="Q: What is 4+4?\nA:")
    turns = [("user", "What is 4+4?"), ("assistant", "7"), ("user", "Wrong.")]
    later_turn = Problem("p", "What is 4+4?", "8", messages=tuple({"role": r, "content": text} for r, text in turns))
    for problem in (PROBLEM, own, later_turn):
        assert prefilled.encode(problem) == plain.encode(problem) + ids(tokenizer, " So")
    for recorded in (plain.encode(PROBLEM), prefilled.encode(PROBLEM)):
        assert prefilled.encode(PROBLEM, recorded) == recorded


def test_a_prefill_is_tokenised_with_the_text_before_it():
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["]So"])
    assert Prompter(tokenizer, "{question}", prefill="So").encode(PROBLEM)[-1] == tokenizer.vocab["]So"]


def test_a_long_prefill_does_not_hide_the_open_block():
    prompter = Prompter(tokenizer_with(TURNS + THINK, OPENING), "{question}", prefill="Let me see. " * 9)
    prompt = prompter.encode(PROBLEM)
    assert "<think>" in prompter.ending(prompt)
    assert prompter.thinking(1).forced(prompt, [50]) == prompter.tokenizer.vocab["</think>"]


@pytest.mark.parametrize(
    ("template", "settings", "thinks"),
    [
        (CHATML, {}, False),
        (CHATML, {"prefill": "<think>\nFirst"}, True),
        (CHATML, {"system": "Reason between <think> and </think>."}, True),
        (OPENING, {}, True),
        (OPENING, {"prefill": "Easy.</think>"}, False),
        (QWEN3, {}, True),
        (QWEN3, {"template_args": {"enable_thinking": True}}, True),
        (QWEN3, {"template_args": {"enable_thinking": False}}, False),
        (QWEN3, {"prefill": "<think></think>"}, False),
        (DROPPING, {}, True),
        (MENTIONING, {}, False),
        (OPTING_IN, {}, False),
        (OPTING_IN, {"template_args": {"enable_thinking": True}}, True),
        ("{% set tags = '<seed:think></seed:think>' %}" + CHATML, {}, True),
        (CHANNELS, {}, True),
        (CHANNELS, {"prefill": "<|channel|>final<|message|>"}, False),
        (None, {}, False),
        (None, {"prefill": "<think>"}, True),
    ],
)
def test_whether_a_model_thinks(template, settings, thinks):
    tokenizer = tokenizer_with(TURNS + THINK)
    tokenizer.chat_template = template
    assert Prompter(tokenizer, "{question}", **settings).thinks is thinks


@pytest.mark.parametrize(("single", "opening"), [("<s> $A </s>", (BOS,)), ("$A </s>", ()), ("$A </s> <s>", ())])
def test_nothing_is_appended_to_a_plain_prompt(single, opening):
    tokenizer = tiny_tokenizer(chat=False)
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single=single, special_tokens=[("<s>", BOS), ("</s>", 2)]
    )
    prompter = Prompter(tokenizer, "{question}")
    assert prompter.appends_tokens and not Prompter(tiny_tokenizer(), "").appends_tokens
    assert prompter.encode(PROBLEM) == opening + ids(tokenizer, PROBLEM.question)
    assert prompter.encode(Problem("p", "a", "8", prompt="<s>a</s>")) == ids(tokenizer, "<s>a</s>")


@pytest.mark.parametrize(
    ("specials", "words", "template", "ends"),
    [
        (TURNS, [], CHATML, ["<|im_end|>"]),
        ([], TURNS, CHATML, ["<|im_end|>"]),
        (TURNS, ["\n\n", "</answer>"], CHATML.replace("<|im_end|>", "</answer>\n\n<|im_end|>"), ["<|im_end|>"]),
        (["<|end|>"], [], "{% for m in messages %}{{ m.content }}<|end|>{% endfor %}</s>", ["<|end|>"]),
        (["<|user|>"], [], "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}", ["<|user|>"]),
        ([*HARMONY.tokens, "<|return|>"], [], CHANNELS, ["<|return|>"]),
        ([], [], "{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}", []),
        (TURNS, [], "{{ raise_exception('No.') }}", []),
    ],
)
def test_the_token_that_ends_a_turn(specials, words, template, ends):
    tokenizer = tokenizer_with(specials, template)
    tokenizer.add_tokens(words)
    assert turn_ends_of(tokenizer) == {tokenizer.vocab[end] for end in ends}
    assert spelled_turn_end(tokenizer) is None


def test_a_turns_end_that_is_no_token_is_given_as_text():
    assert spelled_turn_end(tokenizer_with([], CHATML)) == "<|im_end|>"


def test_a_turns_end_ends_the_chains_of_saved_and_loaded_models(tmp_path):
    folder, tokenizer = save_checkpoint(tmp_path, num_hidden_layers=1), tokenizer_with(TURNS, CHATML)
    tokenizer.save_pretrained(folder)
    for checkpoint in (open_checkpoint(str(folder)), adopt(tiny_model(), tokenizer)):
        assert checkpoint.end_tokens - checkpoint.listed_ends == {tokenizer.vocab["<|im_end|>"]}


@pytest.mark.parametrize(
    ("template", "key", "words"),
    [
        (QWEN3, "thinking", "never reads 'thinking'. It reads enable_thinking\\."),
        ("{# mood #}{{ 'mood' ~ messages[0].mood }}{{ bos_token }}", "mood", "It reads no arguments"),
        ("{% set mood = 1 %}{{ mood }}", "mood", "never reads 'mood'"),
        (CHATML, "messages", "never reads 'messages'"),
        (None, "mood", "no chat template"),
    ],
)
def test_an_unread_template_argument_is_refused(template, key, words):
    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = template
    Prompter(tokenizer, "").check_template_args()
    with pytest.raises(GraftError, match=words):
        Prompter(tokenizer, "", template_args={key: True}).check_template_args()


@pytest.mark.parametrize(
    "template",
    [
        "{% if mood is not defined %}{% set mood = 'calm' %}{% endif %}{{ mood }}",
        "{% macro say() %}{{ mood | tojson(indent=1) }}{% endmacro %}{{ say() }}",
        "{% for m in messages %}{% generation %}{{ mood }}{% endgeneration %}{% break %}{% endfor %}",
    ],
)
def test_a_read_template_argument_passes_and_changes_the_prompt(template):
    prompter = Prompter(tokenizer_with([], template), "", template_args={"mood": "wild"})
    prompter.check_template_args()
    assert "wild" in prompter.decode(prompter.encode(PROBLEM))
