"""llama.cpp's server on loopback, with a tiny random model of the tests."""

import shutil
import socket
import struct
import subprocess
import time
from contextlib import contextmanager

import httpx2
import pytest

from tests.support.models import tiny_model, tiny_tokenizer

_BLOCK_PARTS = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}
_GGUF_TYPES = {int: 5, float: 6, str: 8, list: 9}
_NORMAL, _CONTROL, _USER_DEFINED = 1, 3, 4


def save_ascii_checkpoint(folder, seed=0):
    """A model whose likeliest tokens are ASCII. llama.cpp answers with an error where a reply is not valid UTF-8."""
    model, tokenizer = tiny_model(seed=seed), tiny_tokenizer()
    for token in range(len(tokenizer)):
        if not tokenizer.decode([token]).isascii():
            model.lm_head.weight.data[token] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    _write_gguf(folder / "model.gguf", model, tokenizer)
    return folder


def _packed(value):
    if isinstance(value, str):
        return struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return struct.pack("<IQ", _GGUF_TYPES[type(value[0])], len(value)) + b"".join(map(_packed, value))
    return struct.pack("<i" if isinstance(value, int) else "<f", value)


def _padded(data):
    return data + bytes(-len(data) % 32)


def _tensors(model):
    yield "token_embd", model.model.embed_tokens.weight
    yield "output_norm", model.model.norm.weight
    yield "output", model.lm_head.weight
    for index, block in enumerate(model.model.layers):
        for part, name in _BLOCK_PARTS.items():
            weight = block.get_submodule(part).weight
            if name in ("attn_q", "attn_k"):  # llama.cpp rotates neighbours, and transformers a head's two halves
                halves = weight.view(-1, 2, model.config.head_dim // 2, weight.shape[1])
                weight = halves.transpose(1, 2).reshape(weight.shape)
            yield f"blk.{index}.{name}", weight


def _write_gguf(path, model, tokenizer):
    config, added = model.config, tokenizer.added_tokens_decoder
    tokens = range(len(tokenizer))
    sizes = {
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "block_count": config.num_hidden_layers,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": config.head_dim,
        "attention.value_length": config.head_dim,
        "rope.dimension_count": config.head_dim,
    }
    facts = {
        "general.architecture": "llama",
        "llama.attention.layer_norm_rms_epsilon": config.rms_norm_eps,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": tokenizer.convert_ids_to_tokens(list(tokens)),
        "tokenizer.ggml.token_type": [
            _NORMAL if token not in added else _CONTROL if added[token].special else _USER_DEFINED for token in tokens
        ],
        "tokenizer.ggml.merges": ["\u0100 \u0100"],
    }
    counts = {f"llama.{name}": size for name, size in sizes.items()}
    counts |= {"tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": 2}
    tensors = list(_tensors(model))
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(facts) + len(counts))
    for name, value in facts.items():
        head += _packed(name) + struct.pack("<I", _GGUF_TYPES[type(value)]) + _packed(value)
    for name, count in counts.items():
        head += _packed(name) + struct.pack("<II", 4, count)  # unsigned
    data = b""
    for name, weight in tensors:
        shape = weight.shape[::-1]
        head += _packed(f"{name}.weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += _padded(weight.detach().numpy().tobytes())
    path.write_bytes(_padded(head) + data)


@contextmanager
def llama_server(folder):
    """Yields the server's process and URL."""
    if not shutil.which("llama-server"):
        pytest.skip("llama.cpp's llama-server is not on the path")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = ["llama-server", "-m", folder / "model.gguf", "--host", "127.0.0.1", "--port", str(port), "-t", "1"]
    with subprocess.Popen([*command, "-c", "2048", "-np", "4"], stderr=subprocess.DEVNULL) as process:
        try:
            while not _is_healthy(port):
                assert process.poll() is None
                time.sleep(0.1)
            yield process, f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_healthy(port):
    try:
        return httpx2.get(f"http://127.0.0.1:{port}/health").is_success
    except httpx2.TransportError:
        return False
