"""A model's weights are held once, and one that cannot fit is refused."""

import copy
import pickle

import psutil
import pytest
import torch

from graft.arms.greedy import GREEDY
from graft.arms.registry import parse_arm
from graft.arms.sample import SampleArm
from graft.engine.base import Decoding
from graft.engine.fast import FastEngine
from graft.engine.runner import Runner
from graft.errors import GraftError
from graft.models import footprint, hardware
from graft.models.anatomy import private_copy
from graft.models.checkpoints import open_checkpoint
from graft.models.weights import LentWeight, mark_owned
from tests.support.models import assert_identical, decode, random_prompts, save_checkpoint, tiny_model

CPU = torch.device("cpu")
PROMPTS = random_prompts([9, 5])
ARMS = [GREEDY, SampleArm(0), parse_arm("avg@1")]


def chains(runner):
    return decode(FastEngine(runner, Decoding(3), 8, {}, cache_tokens=1024), PROMPTS, ARMS)


def lent(model):
    return {name for name, weight in model.named_parameters() if isinstance(weight, LentWeight)}


@torch.inference_mode()
def logits(model):
    return model(input_ids=torch.tensor(PROMPTS[:1]), use_cache=False).logits


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_checkpoint(folder, tie_word_embeddings=True)
    return open_checkpoint(str(folder))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ["llama", "gpt2", "gpt_oss"])
def test_packing_in_place_changes_no_bit_of_a_chain_a_pass_or_a_weight(kind, dtype):
    users = tiny_model(kind).to(dtype)
    ours = copy.deepcopy(users)
    for weight in ours.parameters():
        mark_owned(weight)
    want, runner = chains(Runner(users, [1])), Runner(ours, [1])
    assert not lent(users)

    packed = lent(ours)
    assert sum("mlp" in name for name in packed) >= 2 * ours.config.num_hidden_layers
    assert_identical(chains(runner), want)
    assert lent(private_copy(ours)) == packed
    assert torch.equal(logits(ours), logits(users))
    assert_identical(chains(runner), want)
    assert lent(ours) == packed
    assert all(map(torch.equal, ours.parameters(), users.parameters()))


def test_a_loaded_model_keeps_only_its_embedding_dense_and_maps_no_file(checkpoint):
    model = checkpoint.load(CPU, torch.float32)
    assert not [held for held in psutil.Process().memory_maps() if held.path.startswith(checkpoint.name)]
    Runner(model, [1])
    dense = {name for name, weight in model.named_parameters() if weight.ndim == 2} - lent(model)
    assert dense == {"model.embed_tokens.weight"}
    with torch._C.DisableTorchFunction():
        assert model.model.layers[0].mlp.up_proj.weight.untyped_storage().nbytes() == 4


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda weight: pickle.loads(pickle.dumps(weight))])
def test_a_copy_of_a_packed_weight_has_its_values(checkpoint, duplicate):
    model = checkpoint.load(CPU, torch.float32)
    weight = model.model.layers[0].self_attn.k_proj.weight
    want = weight.detach().clone()
    Runner(model, [1])
    assert torch.equal(duplicate(weight), want)


def test_a_model_that_cannot_fit_is_refused_with_both_figures_before_it_loads(checkpoint, monkeypatch):
    large = copy.deepcopy(checkpoint)
    large.config.vocab_size = 250_000_000 // large.config.hidden_size  # which its files could not fill
    monkeypatch.setattr(footprint, "free_memory", lambda _: 1_500_000_000)
    monkeypatch.setattr(footprint.gc, "collect", lambda: 0)
    with pytest.raises(GraftError, match=r"needs 2\.00 GB .* has 1\.50 GB free.*--dtype bfloat16"):
        large.load(CPU, torch.float32)
    large.require_room(CPU, torch.bfloat16)
    with pytest.raises(GraftError, match=r"needs 3\.00 GB for 3 workers' weights.*fewer --workers"):
        large.require_room(CPU, torch.bfloat16, copies=3)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job", {"job/memory.max": "max", "memory.max": "9e", "memory.stat": "anon 5e\nfile 2e\nshmem 1e"}),
        ("4:memory:/", {"memory/memory.limit_in_bytes": "9e", "memory/memory.stat": "total_rss 6e\ntotal_cache 2e"}),
    ],
)
def test_a_container_s_room_counts_its_other_processes_but_no_cached_files(tmp_path, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        for digit in "12569":
            text = text.replace(f"{digit}e", f"{digit}{'0' * 12}")
        (tmp_path / name).write_text(text)
    assert hardware._cgroup_room(tmp_path, tmp_path / "membership") == [3 * 10**12]
