"""Are grafts exact on this model, device and dtype?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graft.arms.base import Arm
from graft.arms.design import Design
from graft.arms.greedy import GREEDY
from graft.arms.sample import samples
from graft.edits import Place
from graft.engine.base import Decoding, Engine
from graft.engine.build import build_engine, wants_triton
from graft.engine.cache import PAGE
from graft.engine.fast import FastEngine
from graft.engine.reference import allowance, compare
from graft.models import hardware
from graft.models.anatomy import bos_states, private_copy
from graft.models.checkpoints import open_checkpoint
from graft.models.prompts import Prompter
from graft.models.skeleton import check_taps
from graft.models.taps import Tap, as_taps
from graft.models.tokens import Prompt
from graft.problems import load_problems
from graft.records import Estimate
from graft.stats.proportions import wilson
from graft.stats.result import Result
from graft.study import Study
from graft.study.layers import resolve_layers
from graft.vectors.definitions import built_in

_STEPS = 8


class Check(Result):
    engine: str
    hardware: str
    tolerance: float
    errors: dict[str, float]  # by arm: the worst step's distance from the reference's logits
    same_tokens: int
    chains: int
    identity_is_greedy: bool
    exact_arithmetic: bool  # float32, where tokens too must agree
    batch_noise: Estimate  # problems whose greedy chain changes with batch size
    noise_tokens: int
    kernels: str
    batch_invariant: bool  # whether the engine promises that there is no such noise
    plain_error: float | None  # in half precision: the worst step of a plain pass, against the float32 reference

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, **super().to_json()}

    @property
    def passed(self) -> bool:
        close = all(error <= self.tolerance for error in self.errors.values())
        tokens_agree = self.same_tokens == self.chains and self.identity_is_greedy
        promise_kept = not self.batch_invariant or (self.identity_is_greedy and not self.batch_noise.hits)
        return close and promise_kept and (tokens_agree or not self.exact_arithmetic)


def measure_exactness(study: Study) -> Check:
    """Compares the engine's grafts with a plain forward pass, and greedy alone with greedy in a batch."""
    device = hardware.choose_device(study.device)
    wants_triton(study.kernels, device)
    checkpoint = open_checkpoint(study.model, study.revision, study.trust_remote_code)
    places = tuple(map(Place.parse, study.at))
    layers = resolve_layers(study.layer, checkpoint.depth)
    grafts = [*built_in(), "avg*0.5", "add:unit*2", "ablate:avg", "clamp:unit*2"]
    design = Design(study.replace(layer=layers, grafts=grafts))
    taps = as_taps(tap for arm in design.graft_arms for tap in Tap.all_of(arm.edit))
    check_taps(checkpoint, taps)
    model = checkpoint.load(device, hardware.choose_dtype(study.dtype, device), study.device_map)
    on_cpu = device.type == "cpu"
    plain = private_copy(model)
    bos_token = checkpoint.tokenizer.bos_token_id
    prompter = Prompter(checkpoint.tokenizer, study.prompt)
    longest_prompt = (checkpoint.context or 4096) // 2
    problems = load_problems(limit=study.limit or (8 if on_cpu else 64))
    prompts = [prompter.encode(problem)[-longest_prompt:] for problem in problems]

    arms = [GREEDY, *design.graft_arms]
    steps = _STEPS + max(place.number if place.kind == "step" else 0 for place in places)
    cap = study.max_new_tokens or (24 if on_cpu else 256)
    # The cache is kept small, to leave room for the reference. A wrong graft must fail here, not fall back at load.
    tokens = 7 * len(prompts) * (cap + 2 * PAGE) + (4 * PAGE + 2 * steps) * len(arms) + sum(map(len, prompts))
    engine = build_engine(
        model,
        Decoding(steps, context=checkpoint.context, decode=prompter.decode),
        taps,
        bos_token,
        kernels=study.kernels,
        cache_tokens=tokens,
        try_grafts=False,
    )
    results = compare(engine, plain, prompts[:2], arms, bos_states(plain, bos_token, taps))
    chains = {(result.problem, result.arm): result.tokens for result in results}
    rounding = [float(result.rounding.max()) for result in results if result.rounding is not None]
    engine.decoding = replace(
        engine.decoding, max_new_tokens=cap, end_tokens=checkpoint.end_tokens, context=checkpoint.context
    )
    return Check(
        engine="fast" if isinstance(engine, FastEngine) else "general",
        hardware=f"{hardware.describe(device)} in {str(model.dtype).removeprefix('torch.')}",
        tolerance=allowance(results, plain),
        errors={arm.name: max(result.error for result in results if result.arm == arm) for arm in arms},
        same_tokens=sum(result.same_tokens for result in results),
        chains=len(results),
        identity_is_greedy=all(
            chains[p, arm] == chains[p, GREEDY] for p, arm in chains if arm.edit and arm.edit.vector == "identity"
        ),
        exact_arithmetic=model.dtype.itemsize >= 4,
        batch_noise=batch_noise(engine, prompts),
        noise_tokens=cap,
        kernels=engine.setup.kernels,
        batch_invariant=engine.setup.batch_invariant,
        plain_error=max(rounding, default=None),
    )


def batch_noise(engine: Engine, prompts: Sequence[Prompt]) -> Estimate:
    """How often greedy alone differs from greedy in a full batch. No recovery rate below this means anything."""

    def greedy(batch: Sequence[Prompt], arms: Sequence[Arm]) -> dict[Prompt, tuple[int, ...]]:
        for index, prompt in enumerate(batch):
            engine.submit(str(index), prompt, arms)
            engine.release(str(index))
        return {batch[int(chain.problem)]: chain.tokens for chain in engine.drain() if chain.arm == GREEDY}

    together = greedy(prompts, [GREEDY, *samples(6)])
    noise = wilson(sum(greedy([prompt], [GREEDY])[prompt] != together[prompt] for prompt in prompts), len(prompts))
    assert noise
    return noise
