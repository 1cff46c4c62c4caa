"""A text encoder, fine-tuned under a linear head that also reads the cheap features."""

import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from graft.analyses.fragility.predictor.inputs import Fit, Inputs, Scaler
from graft.models.checkpoints import explained, load_tokenizer
from graft.models.hardware import choose_device
from graft.stats.arrays import Floats

_BATCH, _LONGEST = 8, 256
_BODY_RATE, _HEAD_RATE = 3e-5, 2e-3


class Encoder(nn.Module):
    def __init__(self, body: Any, tokenizer: Any, scaler: Scaler, spread: float) -> None:
        super().__init__()
        self.body, self.tokenizer, self.scaler, self.spread = body, tokenizer, scaler, spread
        self.head = nn.Linear(body.config.hidden_size + len(scaler.mean), 1, device=body.device)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, inputs: Inputs) -> Tensor:
        longest = min(_LONGEST, getattr(self.body.config, "max_position_embeddings", _LONGEST + 2) - 2)
        batch = self.tokenizer(inputs.texts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        states, mask = self.body(**batch.to(self.body.device))[0], batch["attention_mask"][..., None]
        pooled = (states * mask).sum(1) / mask.sum(1).clamp(min=1)
        out: Tensor = self.head(torch.cat([pooled, pooled.new_tensor(self.scaler(inputs.features))], 1))
        return out[:, 0]

    @torch.no_grad()
    def predict(self, inputs: Inputs) -> Floats:
        self.eval()
        parts = [self(inputs.rows(rows.numpy())) for rows in torch.arange(len(inputs.texts)).split(4 * _BATCH)]
        return np.asarray(torch.cat(parts).cpu().double().numpy() * self.spread)

    def save(self, folder: Path) -> dict[str, Any]:
        with explained(str(folder), "encoder"):
            self.body.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        head = {name: value.tolist() for name, value in self.head.state_dict().items()}
        return {"scaler": asdict(self.scaler), "spread": self.spread, "head": head}

    @staticmethod
    def load(saved: dict[str, Any], folder: Path) -> "Encoder":
        # The folder must not choose code: a config can name an attention kernel on the hub.
        body, tokenizer = _open(str(folder), "auto", local_files_only=True, use_safetensors=True)
        model = Encoder(body, tokenizer, Scaler(**saved["scaler"]), saved["spread"])
        model.head.load_state_dict({name: torch.tensor(value) for name, value in saved["head"].items()})
        return model


def _open(name: str, device: str, local_files_only: bool = False, **options: Any) -> tuple[Any, Any]:
    source: dict[str, Any] = {"trust_remote_code": False, "local_files_only": local_files_only}
    with explained(name, "encoder", "--encoder"):
        body = AutoModel.from_pretrained(name, dtype=torch.float32, attn_implementation="eager", **source, **options)
        tokenizer = load_tokenizer(name, **source)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return body.to(choose_device(device)), tokenizer


def fine_tuner(name: str, device: str, epochs: int) -> Fit:
    """Each fit starts again from the pretrained weights."""
    pretrained, tokenizer = _open(name, device)

    def fit(inputs: Inputs, target: Floats, seed: int) -> Encoder:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            model = Encoder(copy.deepcopy(pretrained), tokenizer, Scaler.fit(inputs.features), float(target.std()) or 1)
            wanted = torch.tensor(target / model.spread, dtype=torch.float32, device=pretrained.device)
            optimiser = torch.optim.AdamW(model.body.parameters(), _BODY_RATE)
            optimiser.add_param_group({"params": model.head.parameters(), "lr": _HEAD_RATE})
            batches = [rows for _ in range(epochs) for rows in torch.randperm(len(target)).split(_BATCH)]
            schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
            model.train()
            for rows in batches:
                optimiser.zero_grad()
                nn.functional.mse_loss(model(inputs.rows(rows.numpy())), wanted[rows]).backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                optimiser.step()
                schedule.step()
        return model

    return fit
