"""Multimodal, LoRA and quantised checkpoints, against the models that their own libraries load."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
from transformers import AutoModelForImageTextToText as AutoWrapper

import graft
from graft.arms.greedy import GREEDY
from graft.interop.loaded import adopt
from graft.models.anatomy import private_copy
from graft.models.checkpoints import open_checkpoint
from graft.pipeline.estimate import estimate
from graft.pipeline.prepare import prepare
from tests.support.designs import graft_arm
from tests.support.helpers import exported
from tests.support.models import (
    COMMON,
    GATED,
    plain_logits,
    random_prompts,
    save_checkpoint,
    tiny_model,
    tiny_tokenizer,
)

pytestmark = [pytest.mark.usefixtures("undrawn"), pytest.mark.filterwarnings("ignore::UserWarning:peft")]
CPU = torch.device("cpu")
IDS = torch.tensor(random_prompts([12])) % 250
TEXT = {**COMMON, **GATED, "num_hidden_layers": 2}
TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
PICTURES = {**TOWER, "image_size": 8, "patch_size": 4}
WINDOWS = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 5}
HYBRID = {"layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8, "linear_value_head_dim": 8}
QWEN_TOWER = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 48}
PER_LAYER = {"vocab_size_per_layer_input": 300, "hidden_size_per_layer_input": 8, "final_logit_softcapping": 2.0}
WRAPPERS = {
    "mistral3": {"text_config": {**TEXT, "model_type": "mistral"}, "vision_config": PICTURES},
    "gemma3": {"text_config": {**TEXT, **WINDOWS}, "vision_config": PICTURES, "mm_tokens_per_image": 4},
    "gemma4": {"text_config": {**TEXT, **WINDOWS, **PER_LAYER}, "vision_config": {**TOWER, "num_key_value_heads": 2}},
    "qwen3_5": {"text_config": {**TEXT, **HYBRID}, "vision_config": QWEN_TOWER},
}
KINDS_OF_LORA = [{"use_dora": True, "use_rslora": True}, {"trainable_token_indices": IDS[0, :2].tolist()}]
KINDS_OF_LORA += [{"target_modules": [end]} for end in ("embed_tokens", "lm_head")] + [{"modules_to_save": ["lm_head"]}]


@torch.no_grad()
def logits(model):
    return model(input_ids=IDS).logits


def assert_same(model, want):
    torch.testing.assert_close(logits(model), want, atol=1e-4, rtol=0)


def load(name):
    return open_checkpoint(str(name)).load(CPU, torch.float32)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(path, change):
    save_file(change(load_file(path)), path, {"format": "pt"})


def save_wrapper(folder, kind="mistral3", **overrides):
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **json.loads(json.dumps(WRAPPERS[kind] | overrides)))
    model = AutoWrapper.from_config(config, dtype=torch.float32).eval()
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return model


def state(model):
    modules = [(name, type(module), module.training) for name, module in model.named_modules()]
    return modules, [(name, type(w), w.dtype, w.shape, w.float().sum().item()) for name, w in model.named_parameters()]


def assert_runs_as(reference, study, model, out):
    """Each greedy and grafted token is the best of a hooked plain pass."""
    settings = {"limit": 2, "k": 1, "scope": "all", "grafts": "zero,avg", "controls": (), "probes": 0}
    run = graft.run(study, model=model, out=out, max_new_tokens=4, layer=0, progress=False, **settings)
    chains = [row for row in exported(run) if not row["arm"].startswith("sample")]
    assert len(chains) == 6 and len({tuple(row["tokens"]) for row in chains}) > 1
    for row in chains:
        arm = GREEDY if row["arm"] == "greedy" else graft_arm(row["arm"].partition("@")[0], 0)
        want = plain_logits(reference, row["prompt_tokens"], row["tokens"], arm)
        assert want.argmax(1).tolist() == list(row["tokens"]), row["arm"]
    return run


def test_mistrals_own_tokenizer_is_never_asked_for(tmp_path, monkeypatch):
    asked, real = [], AutoTokenizer.from_pretrained
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *a, **k: asked.append(k) or real(*a, **k))
    assert adopt(load(save_checkpoint(tmp_path, "mistral"))).tokenizer.chat_template
    assert [options["mistral_format"] for options in asked] == [False, False]


@pytest.mark.parametrize("kind", WRAPPERS)
@pytest.mark.parametrize("tied", [False, True])
def test_a_wrapper_gives_its_text_model(kind, tied, tmp_path):
    wrapper = save_wrapper(tmp_path, kind, tie_word_embeddings=tied)
    before, checkpoint = state(wrapper), open_checkpoint(str(tmp_path))
    assert (checkpoint.depth, checkpoint.context, checkpoint.end_tokens) == (2, 512, {2})
    for source in (checkpoint, adopt(wrapper, tiny_tokenizer())):
        model = source.load(CPU, torch.float32)
        assert type(model).__name__.endswith("ForCausalLM") and model.config is model.model.config
        assert_same(model, logits(wrapper))
    assert state(wrapper) == before


def test_a_wrapper_runs_by_name_and_loaded(study, tmp_path):
    wrapper = save_wrapper(tmp_path / "model")
    text = tiny_model("llama", num_hidden_layers=2)
    text.model, text.lm_head = wrapper.model.language_model, wrapper.lm_head
    assert_runs_as(text, study, tmp_path / "model", tmp_path / "named")
    assert_runs_as(text, study, AutoWrapper.from_pretrained(tmp_path / "model"), tmp_path / "loaded")


def test_a_wrappers_outer_end_tokens_template_and_missing_weights(tmp_path):
    save_wrapper(tmp_path, "gemma3", eos_token_id=[2, 7])
    (tmp_path / "generation_config.json").unlink()
    template = (tmp_path / "chat_template.jinja").read_text()
    (tmp_path / "chat_template.jinja").unlink()
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    checkpoint = open_checkpoint(str(tmp_path))
    assert (checkpoint.end_tokens, checkpoint.tokenizer.chat_template) == ({2, 7}, template)
    edit_weights(tmp_path / "model.safetensors", lambda w: {k: v for k, v in w.items() if "up_proj" not in k})
    with pytest.raises(graft.GraftError, match=r"lacks 2 weights.*up_proj"):
        load(tmp_path)


def test_a_folders_identity_is_the_releases(tmp_path):
    files = {"config.json": '{"model_type": "gemma3", "eos_token_id": [1, 7]}', "model.safetensors": "weights"}
    files |= {"tokenizer.json": '{"added_tokens": [], "model": {"type": "BPE", "vocab": VOCAB, "merges": []}}'}
    for name, text in files.items():
        (tmp_path / name).write_text(text.replace("VOCAB", json.dumps({c: i for i, c in enumerate("abcdefghij")})))
    assert open_checkpoint(str(tmp_path)).identity == "files:bd94d464c61210830b83565a"


def tuned(base, folder=None, **settings):
    peft = pytest.importorskip("peft")
    torch.manual_seed(1)
    model = AutoModelForCausalLM.from_pretrained(base) if isinstance(base, Path) else base
    settings = {"target_modules": ["q_proj", "down_proj"], "r": 2, "lora_alpha": 3, **settings}
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **settings)).eval()
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    if folder:
        model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("settings", KINDS_OF_LORA)
def test_merging_keeps_an_adapters_logits_on_a_tied_base(settings, tmp_path):
    want = tuned(save_checkpoint(tmp_path / "base", tie_word_embeddings=True), tmp_path / "lora", **settings)
    model = load(tmp_path / "lora")
    assert not any(type(module).__module__.startswith("peft") for module in model.modules())
    assert_same(model, logits(want))


def test_an_adapter_brings_its_tokenizer_and_new_tokens(checkpoint, tmp_path):
    base, tokenizer = AutoModelForCausalLM.from_pretrained(checkpoint), tiny_tokenizer()
    tokenizer.add_special_tokens({"eos_token": "<done>"})
    base.resize_token_embeddings(301, mean_resizing=False)
    want = tuned(base, tmp_path)
    assert len(open_checkpoint(str(tmp_path)).tokenizer) == 300
    tokenizer.save_pretrained(tmp_path)
    assert open_checkpoint(str(tmp_path)).end_tokens == {*range(2, 20), 300}
    assert_same(load(tmp_path), logits(want))
    edit_weights(tmp_path / "adapter_model.safetensors", lambda w: {k: v for k, v in w.items() if "lm_head" not in k})
    with pytest.raises(graft.GraftError, match="adds tokens"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("gemma3", {}),  # the vision tower has a q_proj too
        ("mistral3", {"target_modules": r".*language_model.*_proj", "alpha_pattern": {r"language_model.*q_proj": 9}}),
    ],
)
def test_an_adapter_on_a_wrapper(kind, settings, tmp_path):
    save_wrapper(tmp_path / "base", kind)
    want = tuned(AutoWrapper.from_pretrained(tmp_path / "base"), tmp_path / "lora", **settings)
    assert_same(load(tmp_path / "lora"), logits(want))
    assert_same(adopt(want).load(CPU, torch.float32), logits(want))
    older = ("model.language_model.", "language_model.model.")
    edit_weights(tmp_path / "lora/adapter_model.safetensors", lambda w: {k.replace(*older): v for k, v in w.items()})
    assert_same(load(tmp_path / "lora"), logits(want))


def test_an_adapter_runs_and_is_known_with_its_base(study, tmp_path):
    base, lora = save_checkpoint(tmp_path / "base"), tmp_path / "lora"
    run = assert_runs_as(tuned(base, lora).get_base_model(), study, lora, tmp_path / "run")
    costs = [estimate(prepare(study.replace(model=model, out=tmp_path / "dry"))) for model in (base, lora)]
    assert costs[0] == costs[1]
    edit_json(lora / "adapter_config.json", base_model_name_or_path="../moved")
    base = base.rename(tmp_path / "moved")
    graft.run(out=run.path)
    seen = {open_checkpoint(str(lora)).identity}
    for change in (
        lambda: edit_json(lora / "adapter_config.json", lora_alpha=4),
        lambda: edit_weights(lora / "adapter_model.safetensors", lambda w: {k: 2 * v for k, v in w.items()}),
        lambda: save_checkpoint(base, seed=1),
    ):
        change()
        seen.add(open_checkpoint(str(lora)).identity)
    assert len(seen) == 4
    with pytest.raises(graft.GraftError, match="model differs"):
        graft.run(out=run.path)


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a folder in a hub cache of its own, as the newest commit of a repository, and keeps the hub offline."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def publish(folder, name, commit):
        home = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, home / "snapshots" / commit)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs/main").write_text(commit)

    return publish


def test_a_hub_adapters_identity_pins_both_commits(checkpoint, publish, tmp_path):
    want = tuned(checkpoint, tmp_path / "lora")
    edit_json(tmp_path / "lora/adapter_config.json", base_model_name_or_path="some/base")
    publish(checkpoint, "some/base", "b" * 40)
    publish(tmp_path / "lora", "some/lora", "a" * 40)
    identity = open_checkpoint("some/lora").identity
    publish(save_checkpoint(tmp_path / "newer", seed=1), "some/base", "c" * 40)
    pinned = open_checkpoint("some/lora", identity)
    assert open_checkpoint("some/lora").identity != pinned.identity == identity == f"{'a' * 40}+{'b' * 40}"
    assert_same(pinned.load(CPU, torch.float32), logits(want))


@pytest.mark.parametrize(("on_hub", "own_tokenizer"), [(False, False), (False, True), (True, False)])
def test_the_files_sent_to_a_worker_are_the_same_model(on_hub, own_tokenizer, checkpoint, publish, tmp_path):
    base, lora, sent = shutil.copytree(checkpoint, tmp_path / "base"), tmp_path / "lora", tmp_path / "sent"
    want = tuned(base, lora)
    if own_tokenizer:
        tiny_tokenizer(chat=False).save_pretrained(lora)
    if on_hub:
        publish(base, "some/base", "b" * 40)
        edit_json(lora / "adapter_config.json", base_model_name_or_path="some/base")
    ours = open_checkpoint(str(lora))
    sent.mkdir()
    for path in ours.files:
        shutil.copy(path, sent)
    identity = ours.identity
    shutil.rmtree(base)
    theirs = open_checkpoint(str(sent))
    assert (sent / "config.json").exists() and theirs.identity == identity
    assert bool(theirs.tokenizer.chat_template) != own_tokenizer
    assert_same(theirs.load(CPU, torch.float32), logits(want))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"base_model_name_or_path": None}, "names no base"),
        ({"base_model_name_or_path": "/no/such/base"}, "base of the adapter.*/no/such/base"),
        ({"peft_type": "PREFIX_TUNING"}, "not LoRA"),
        ({"task_type": "SEQ_CLS"}, "SEQ_CLS"),
        ({"target_modules": ["q_proj", "down_proj", "v_proj"]}, "lacks 8 weights"),
        ({"target_modules": ["q_proj"]}, "no place for.*down_proj"),
        ({"r": 3}, "size mismatch"),
    ],
)
def test_a_bad_adapter_is_refused(changes, words, checkpoint, tmp_path):
    tuned(checkpoint, tmp_path)
    edit_json(tmp_path / "adapter_config.json", **changes)
    with pytest.raises(graft.GraftError, match=words):
        load(tmp_path)


def test_a_missing_library_is_named(checkpoint, tmp_path, monkeypatch):
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    narrow = shutil.copytree(checkpoint, tmp_path / "narrow")
    edit_json(narrow / "config.json", quantization_config={"quant_method": "bitsandbytes", "load_in_8bit": True})
    for folder, library, extra in ((tmp_path, "peft", "lora"), (narrow, "bitsandbytes", "bitsandbytes")):
        monkeypatch.setitem(sys.modules, library, None)
        with pytest.raises(graft.GraftError, match=rf"{library}.*pip install '.\[{extra}\]'"):
            open_checkpoint(str(folder))


def test_a_loaded_adapter_is_left_as_it_is(study, tmp_path):
    model = tuned(Path(study.model))
    before, identity = state(model), adopt(model).identity
    assert_runs_as(model.get_base_model(), study, model, tmp_path)
    with graft.grafted(model, "zero", layer=1):
        called, tokens = logits(model)[0, -1:], model.generate(IDS, max_new_tokens=3, eos_token_id=[])[0, -3:].tolist()
    want = plain_logits(model.get_base_model(), IDS[0].tolist(), tokens, graft_arm("zero", 1))
    assert want.argmax(-1).tolist() == tokens and torch.allclose(called, want[:1], atol=1e-4)
    assert state(model) == before
    with model.disable_adapter():
        assert adopt(model).identity != identity


def quantised(folder, bits, loader=AutoModelForCausalLM, **settings):
    pytest.importorskip("bitsandbytes")
    config = BitsAndBytesConfig(**{f"load_in_{bits}bit": True}, **settings)
    return loader.from_pretrained(folder, quantization_config=config, device_map="cpu", dtype=torch.float32)


def dequantised(folder, bits, **settings):
    """A float32 model of the quantised weights, unpacked by bitsandbytes itself."""
    narrow, model = quantised(folder, bits, **settings), AutoModelForCausalLM.from_pretrained(folder)
    unpack = sys.modules["bitsandbytes.functional"]
    for name, weight in narrow.named_parameters():
        if weight.dtype == torch.int8:
            model.get_parameter(name).data = unpack.int8_vectorwise_dequant(weight.data, weight.SCB)
        elif weight.dtype == torch.uint8:
            model.get_parameter(name).data = unpack.dequantize_4bit(weight.data, weight.quant_state)
    return model


def as_written(model):
    """Without bitsandbytes' bfloat16 kernel, which only some CPUs have."""
    for module in model.modules():
        module.support_avx512bf16_for_cpu = False
    return model


NF4 = {"bnb_4bit_use_double_quant": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": torch.bfloat16}


@pytest.mark.parametrize(("bits", "settings"), [(8, {}), (4, NF4)])
def test_quantised_models_run(bits, settings, checkpoint, study, tmp_path):
    model, untouched = (as_written(quantised(checkpoint, bits, **settings)) for _ in range(2))
    model.save_pretrained(tmp_path / "saved")
    tiny_tokenizer().save_pretrained(tmp_path / "saved")
    reference, before = dequantised(checkpoint, bits, **settings), state(model)
    assert_same(load(tmp_path / "saved"), logits(reference))
    assert logits(open_checkpoint(str(tmp_path / "saved")).load(CPU, torch.bfloat16)).dtype == torch.bfloat16
    assert_runs_as(reference, study, tmp_path / "saved", tmp_path / "named")
    run = assert_runs_as(reference, study, model, tmp_path / "loaded")
    assert state(model) == before and torch.equal(logits(model), logits(untouched))
    assert (logits(model) - logits(reference)).norm() < 0.1 * logits(reference).norm()  # its own kernels round inputs
    assert_same(private_copy(model), logits(reference))
    assert (identity := adopt(model).identity) == json.loads((run.path / "run.json").read_text())["model"]["identity"]

    own = model.model.layers[0].mlp.up_proj.weight
    for clone in (private_copy(model), private_copy(private_copy(model), CPU, torch.bfloat16)):
        assert logits(clone).isfinite().all()
        layer = clone.model.layers[0].mlp.up_proj
        scales = [m.state.SCB if bits == 8 else m.weight.absmax for m in (layer, model.model.layers[0].mlp.up_proj)]
        assert (type(layer.weight), layer.weight.data_ptr()) == (type(own), own.data_ptr()) and scales[0] is scales[1]
    scales[1].zero_()
    assert adopt(model).identity != identity
    with pytest.raises(graft.GraftError, match="cannot be moved"):
        private_copy(model, torch.device("meta"))
    costs = [estimate(prepare(study.replace(model=m, out=tmp_path / "dry"))) for m in (checkpoint, tmp_path / "saved")]
    projections = 4 * 48 * (2 * 64 + 2 * 32 + 3 * 72)
    assert costs[0].weight_bytes - costs[1].weight_bytes == projections * (4 - bits / 8)


def test_4_bit_weights_that_a_cpu_has_repacked(tmp_path):
    folder = save_checkpoint(tmp_path, hidden_size=64, intermediate_size=64, num_hidden_layers=1)
    model, want = quantised(folder, 4), logits(dequantised(folder, 4))
    weight = model.model.layers[0].mlp.up_proj.weight
    weight.data, _ = sys.modules["bitsandbytes.functional"]._convert_weight_packed_for_cpu(weight, weight.quant_state)
    before = state(model)
    assert (logits(private_copy(model)) - want).norm() < 0.01 * want.norm()  # repacking rounds the scales
    assert state(model) == before and weight.quant_state.packing_format_for_cpu


def test_an_adapter_on_a_quantised_wrapper(tmp_path):
    save_wrapper(tmp_path / "full", "gemma3")
    skipped = ["lm_head", "model.vision_tower", "model.language_model.layers.0.mlp"]
    quantised(tmp_path / "full", 4, AutoWrapper, llm_int8_skip_modules=skipped).save_pretrained(tmp_path / "base")
    tiny_tokenizer().save_pretrained(tmp_path / "base")
    want = tuned(AutoWrapper.from_pretrained(tmp_path / "base", device_map="cpu"), tmp_path / "lora")
    assert_same(private_copy(load(tmp_path / "lora")), logits(as_written(want)))


def test_mxfp4_is_unpacked(tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    want = AutoModelForCausalLM.from_pretrained(save_checkpoint(tmp_path, "gpt_oss", **sizes))
    halves, weights = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6]), load_file(tmp_path / "model.safetensors")
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        codes = torch.randint(16, weights.pop(name).mT.shape, dtype=torch.uint8)
        weights[f"{name}_blocks"] = (codes[..., ::2] | codes[..., 1::2] << 4)[:, :, None].contiguous()
        weights[f"{name}_scales"] = torch.full((*codes.shape[:2], 1), 127 - 4, dtype=torch.uint8)
        want.get_parameter(name).data = (torch.cat([halves, -halves])[codes.long()] / 16).mT.contiguous()
    edit_weights(tmp_path / "model.safetensors", lambda _: weights)
    edit_json(tmp_path / "config.json", quantization_config={"quant_method": "mxfp4"})
    assert_same(private_copy(load(tmp_path)), logits(want))
