"""`graft.grafted` and `graft.vector`."""

import pytest
import torch

import graft
from graft.arms.registry import parse_arm
from graft.edits import DEFAULT_GRAFTS
from graft.engine.base import Decoding
from graft.engine.build import build_engine
from tests.support.designs import graft_arm
from tests.support.models import BOS, decode, plain_logits, random_prompts, tiny_model

PROMPTS = random_prompts([21, 9])


def generate(model, **options):
    ids = torch.tensor([[0] * (21 - len(prompt)) + list(prompt) for prompt in PROMPTS])
    out = model.generate(ids, attention_mask=ids != 0, max_new_tokens=8, eos_token_id=[], **options)
    return [tuple(row) for row in out[:, 21:].tolist()]


@pytest.mark.parametrize("options", [{}, {"use_cache": False}, {"cache_implementation": "static"}])
def test_a_padded_batch_equals_the_engine(options):
    model, arms = tiny_model(), [graft_arm(name, 1) for name in (*DEFAULT_GRAFTS, "avg*0.5")]
    chains = decode(build_engine(model, Decoding(8, seed=3), [1], BOS), PROMPTS, arms)
    for arm in arms:
        with graft.grafted(model, arm.edit.graft, layer=1, seed=3):
            for _ in range(2):
                assert generate(model, **options) == [chains[prompt, arm][0] for prompt in PROMPTS]


IDS = torch.tensor(PROMPTS[:1])


def alone(model, **options):
    return model.generate(IDS, max_new_tokens=8, eos_token_id=[], **options)[0, 21:].tolist()


@pytest.mark.parametrize("options", [{"assistant_model": "another"}, {"prompt_lookup_num_tokens": 3}, {"num_beams": 1}])
def test_drafts_change_no_token(options):
    model = tiny_model()
    options = {name: tiny_model(seed=1) if value == "another" else value for name, value in options.items()}
    with graft.grafted(model, "gaussian", layer=1):
        tokens = alone(model, **options)
    assert (
        plain_logits(model, PROMPTS[0], tokens, parse_arm("gaussian@1")).argmax(-1).tolist() == tokens != alone(model)
    )


@pytest.mark.parametrize("how", ["forward", "wrapper", "inner", "in place", "compiled forward"])
def test_a_direct_or_compiled_call(how):
    model = tiny_model()
    want = plain_logits(model, PROMPTS[0], [0], parse_arm("shuf@1"))[0]
    call = torch.compile(model, backend="eager") if how in ("wrapper", "inner") else model
    if how == "in place":
        model.compile(backend="eager")
    elif how == "compiled forward":
        model.forward = torch.compile(model.forward, backend="eager")
    with torch.no_grad():
        if how == "inner":
            call(IDS)  # so that there is compiled code which knows of no hook
        with graft.grafted(call if how == "wrapper" else model, "shuf", layer=1):
            torch.testing.assert_close((model.forward if how == "forward" else call)(IDS).logits[0, -1], want)
            assert alone(call)[0] == want.argmax()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: alone(model, prefill_chunk_size=8), "prefill_chunk_size"),
        (lambda model: alone(model, assistant_model=model), "draft for itself"),
        (lambda model: model.model.forward(IDS), "outside a call"),
        (lambda model: alone(tiny_model()), "never applied"),
    ],
)
def test_what_cannot_be_grafted_is_an_error(call, message):
    model = tiny_model()
    with pytest.raises(graft.GraftError, match=message), graft.grafted(model, "avg", layer=1):
        call(model)


@pytest.mark.parametrize(
    "wrong",
    [{"graft": 0.5}, {"graft": None}, {"layer": "1"}, {"layer": [1]}, {"layer": float("nan")},
     {"layer": True}, {"strength": "half"}, {"strength": float("inf")}, {"seed": None}, {"tokenizer": "gpt2"}],
    ids=str,
)  # fmt: skip
def test_a_wrong_argument_is_named(wrong):
    with pytest.raises(graft.GraftError, match=f"Bad {next(iter(wrong))}"):
        graft.grafted(tiny_model(), **{"graft": "avg", **wrong}).__enter__()


def test_the_model_is_restored_after_an_exception():
    model = tiny_model()
    before = generate(model)
    with pytest.raises(KeyError), graft.grafted(model, "zero", layer=1):
        assert generate(model) != before
        raise KeyError
    assert generate(model) == before and "generate" not in vars(model)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (lambda site, rng: site.states, r"shape \(21, 48\)"),
        (lambda site, rng: site.last * torch.nan, "NaN"),
        (lambda site, rng: None, "NoneType"),
    ],
)
def test_a_bad_vector_is_named(fn, message):
    graft.vector("broken")(fn)
    model = tiny_model()
    with (
        pytest.raises(graft.GraftError, match=f"'broken'.*{message}"),
        graft.grafted(model, "broken", layer=1),
    ):
        generate(model)


def test_a_built_in_name_is_not_replaced():
    with pytest.raises(graft.GraftError, match="built-in"):
        graft.vector("avg")
