"""Everything that can be checked before weights load: settings, data, model, layers and grafts."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

import torch

from graft.analyses.health.words import first_token_only
from graft.arms.design import Design
from graft.arms.registry import kinds
from graft.backends import cluster
from graft.backends.local import load_model, prompter_for
from graft.edits import Edit
from graft.endings import CAP, THINKING_CAP
from graft.engine.build import wants_triton
from graft.errors import GraftError, log
from graft.grading.find.thinking import opened_for
from graft.interop.loaded import Loaded
from graft.models import hardware
from graft.models.anatomy import check_stored_taps
from graft.models.checkpoints import Checkpoint, open_checkpoint
from graft.models.skeleton import check_taps, tap_width
from graft.models.taps import Tap
from graft.pipeline.fitted_vectors import fitted_keys, with_fitted_layers
from graft.pipeline.job import Job
from graft.pipeline.request import Request
from graft.pipeline.resuming import check_header, check_settings, signature_key
from graft.records import ENDPOINT, NO_TEXT, Problem, digest
from graft.store.header import Environment, Header, ModelFacts
from graft.study import Study
from graft.study.layers import resolve_layers
from graft.study.presets import with_sampling
from graft.vectors.definitions import check_own_vectors, is_built_in, lookup
from graft.vectors.files import check_depth, check_width, load_vectors
from graft.vectors.fingerprints import fingerprint, signature
from graft.vectors.operations import Affine
from graft.vectors.saved import SavedVector
from graft.version import __version__


class _Model(NamedTuple):
    study: Study  # with its layers and dtype resolved
    facts: ModelFacts
    checkpoint: Checkpoint | None = None
    device: str = "endpoint"
    hardware: str = "endpoint"


def prepare(asked: Study | Request, loaded: Loaded | None = None) -> Job:
    request = asked if isinstance(asked, Request) else Request(asked)
    folder, stored, study = request.folder, request.stored, request.study
    if loaded:
        own = {"device": str(loaded.plain.device), "dtype": loaded.plain.dtype}
        study = study.replace(**{name: value for name, value in own.items() if getattr(study, name) == "auto"})
    if stored:
        check_settings(folder.path, stored, study)
        check_own_vectors(stored.own_vectors)
    load_vectors(study.vectors)
    for name in study.grafts:
        lookup(Edit.parse(name).base_vector)
    study = with_fitted_layers(study, request)
    rules, (problems, twins, left_out) = request.rules, request.selection
    if any(problem.question.startswith(NO_TEXT) for problem in problems):
        raise GraftError(
            "This run's log gave its problems by id alone. Import it again with --data to have their texts."
        )

    if endpoint := study.endpoint:
        if not study.max_new_tokens:
            from graft.backends.limits import default_cap

            study = study.replace(max_new_tokens=default_cap(study))
        model = _Model(study, ModelFacts(ENDPOINT + digest(endpoint.rstrip("/"), study.model)))
    else:
        model = _open(study, loaded, stored, problems)
    environment = Environment(model.hardware, _versions())
    header = Header(
        study=model.study,
        model=model.facts,
        environments=(environment,) if study.endpoint else (),  # with weights, it waits for the kernels to be known
        left_out=left_out,
        notes=stored.notes if stored else (),
        imported=stored.imported if stored else None,
        checker=rules.stored_checker,
        rationed=stored.rationed if stored else 0,
        fitted=fitted_keys(study, problems),
    )
    design = Design(model.study)
    if model.checkpoint:
        edits = [arm.edit.at(layer) for arm in design.graft_arms for layer in arm.edit.layers]
        check_taps(model.checkpoint, [Tap.of(edit) for edit in edits])
        header = _with_vectors(header, edits, model.checkpoint)
    for kind in kinds():
        kind.check(design, problems, twins)
    if stored:
        check_header(folder.path, stored, header)
        if model.checkpoint:
            _check_older_components(stored, model.study, model.checkpoint)
    if model.checkpoint:
        prompter_for(study, model.checkpoint).encode(problems[0])
    return Job(folder, header, problems, twins, rules, model.checkpoint, model.device, environment, stored)


def _open(study: Study, loaded: Loaded | None, stored: Header | None, problems: Sequence[Problem]) -> _Model:
    # A cluster's head node often has no GPU of its own.
    remote_gpus = bool(study.ray_address) and study.device != "cpu" and cluster.has_gpus()
    device = torch.device("cuda") if remote_gpus else hardware.choose_device(study.device)
    wants_triton(study.kernels, device)
    checkpoint = loaded or open_checkpoint(study.model, study.revision, study.trust_remote_code)
    if stored and stored.model and stored.model.end_tokens is not None:
        checkpoint = replace(checkpoint, stored_ends=frozenset(stored.model.end_tokens))
    else:
        prompter_for(study, checkpoint).check_template_args()
    if study.preset:
        study = with_sampling(study, loaded.plain.generation_config if loaded else checkpoint.generation)
    study = study.replace(max_new_tokens=study.max_new_tokens or _default_cap(study, checkpoint, problems))
    if study.thinking_budget and study.thinking_budget >= (study.max_new_tokens or 0):
        raise GraftError(
            f"A thinking budget of {study.thinking_budget} leaves no room to answer. Raise --max-new-tokens."
        )
    layers = resolve_layers(study.layer, checkpoint.depth)
    study = study.replace(layer=layers, dtype=hardware.choose_dtype(study.dtype, device))
    shared_blocks = getattr(checkpoint.config.get_text_config(), "num_kv_shared_layers", 0)
    facts = ModelFacts(
        identity=checkpoint.identity,
        blocks=checkpoint.depth,
        end_tokens=tuple(sorted(checkpoint.end_tokens)),
        caching_blocks=checkpoint.depth - shared_blocks if shared_blocks else None,
        sample_server=True if study.sample_endpoint or (stored and stored.samples_are_served) else None,
    )
    if study.grafts and (caution := first_token_only(Design(study).first_layers, facts.caching_blocks)):
        log.warning(caution)
    return _Model(
        study, facts, checkpoint, device.type, "cuda, through Ray" if remote_gpus else hardware.describe(device)
    )


def _default_cap(study: Study, checkpoint: Checkpoint, problems: Sequence[Problem]) -> int:
    thinks = study.thinking_budget or prompter_for(study, checkpoint).thinks or any(map(opened_for, problems))
    cap = THINKING_CAP if thinks else CAP
    return min(cap, checkpoint.context or cap)


def _check_older_components(stored: Header, study: Study, checkpoint: Checkpoint) -> None:
    """Before format 3, `attn` and `mlp` were a module's own output. Only the weights show whether that is the same."""
    taps = [Tap.of(arm.edit) for arm in Design(stored.study).graft_arms if arm.edit.component != "block"]
    if taps and stored.model and stored.format < 3:
        check_stored_taps(load_model(study, checkpoint), taps)


def _with_vectors(header: Header, edits: Sequence[Edit], checkpoint: Checkpoint) -> Header:
    """The header with what tells the user's own vectors from others of their names."""
    fingerprints: dict[str, dict[str, str]] = {}
    signatures = {}
    own = {signature_key(edit): edit for edit in edits if not is_built_in(edit.base_vector)}.values()
    widths = {tap: tap_width(checkpoint, tap) for tap in set(map(Tap.of, own))}
    for edit in sorted(own, key=lambda edit: (edit.base_vector, edit.layer)):
        name, layer, width = edit.base_vector, edit.layer, widths[Tap.of(edit)]
        check_depth(name, checkpoint.depth)
        check_width(name, width)
        if isinstance(saved := lookup(name), SavedVector) and saved.has(layer):
            Affine.of(edit, saved.at(layer))  # which refuses to ablate or clamp a vector of zeros
        fingerprints[name] = fingerprints.get(name) or fingerprint(name, layer, width)
        if numbers := signature(name, layer, width):
            signatures[signature_key(edit)] = numbers
    return replace(header, fingerprints=fingerprints, vectors=signatures)


def _versions() -> dict[str, str]:
    versions = {"graft": __version__, "python": platform.python_version()}
    for name in ("torch", "transformers", "tokenizers", "math-verify"):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
