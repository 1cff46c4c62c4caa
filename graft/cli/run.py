"""Commands that decode."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import graft
from graft.cli import options as o
from graft.cli.results import print_comparison, print_run
from graft.errors import GraftError, log
from graft.text import printable

if TYPE_CHECKING:
    from graft.study import Study


def run(
    studies: Annotated[
        list[Path] | None,
        Argument(metavar="[STUDY.toml]...", help="Settings, which flags override. Several run in turn."),
    ] = None,
    model: Annotated[str | None, Option(help="A hub name or a folder. [default: SmolLM2-360M-Instruct]")] = None,
    data: Annotated[
        str | None, Option(help="A file, a hub set, gsm8k, math, math500 or mmlu-pro. [default: builtin]")
    ] = None,
    out: Annotated[str | None, Option(help="The run folder; an existing one resumes. [default: in runs/]")] = None,
    limit: o.Limit = None,
    k: Annotated[int | None, Option(help="Samples per problem. [default: 6]")] = None,
    layer: o.Layer = None,
    grafts: Annotated[
        str | None, Option(help="A list, or none. [default: zero,gaussian,avg,bos,prev,shuf,unit]")
    ] = None,
    strength: Annotated[float | None, Option(help="Blend every graft this far from the original state.")] = None,
    vectors: o.Vectors = None,
    probes: Annotated[
        int | None, Option(help="Stratum problems to probe in full, or 0. [default: a small sample]")
    ] = None,
    controls: Annotated[str | None, Option(help="A list, or none. [default: resample,branch]")] = None,
    scope: Annotated[str | None, Option(help="Graft the stratum, or all problems. [default: stratum]")] = None,
    audit: Annotated[
        int | None, Option(help="Give this many stratum problems every arm; stop the rest at a first right chain.")
    ] = None,
    max_new_tokens: Annotated[int | None, Option(help="The cap. [default: 1024; less on builtin]")] = None,
    temperature: Annotated[float | None, Option(help="For samples. [default: 0.7]")] = None,
    top_p: Annotated[float | None, Option(help="For samples. [default: 0.9]")] = None,
    top_k: Annotated[int | None, Option(help="For samples. [default: off]")] = None,
    presence_penalty: Annotated[float | None, Option(help="For samples. [default: 0]")] = None,
    thinking_budget: Annotated[int | None, Option(help="Close a think block after this many tokens.")] = None,
    seed: o.Seed = None,
    twins: Annotated[str | None, Option(metavar="builtin|FILE", help="Also solve answer-preserving rewrites.")] = None,
    rewrites: Annotated[str | None, Option(help="A list. [default: rename,reorder,inject,typos,distractor]")] = None,
    twin_count: o.TwinCount = None,
    twin_scope: Annotated[str | None, Option(help="Twins of all problems, or solvable ones. [default: all]")] = None,
    twin_samples: Annotated[int | None, Option(help="Samples per wording, for robustness. [default: 0]")] = None,
    twin_grafts: Annotated[bool | None, Option(help="Give twins k samples, and grafts where those all miss.")] = None,
    fragile_above: o.FragileAbove = None,
    prompt: Annotated[str | None, Option(help="The user message; only {question} is special in it.")] = None,
    system: Annotated[str | None, Option(help="A system message.")] = None,
    template_args: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="For the chat template; may be repeated.")
    ] = None,
    strict: o.Strict = None,
    checker: o.Checker = None,
    split: o.Split = None,
    config: o.Config = None,
    question_column: o.QuestionColumn = None,
    gold_column: o.GoldColumn = None,
    id_column: o.IdColumn = None,
    options_column: o.OptionsColumn = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = None,
    batch_size: o.BatchSize = None,
    device: o.Device = None,
    dtype: o.Dtype = None,
    kernels: o.Kernels = None,
    device_map: o.DeviceMap = None,
    workers: Annotated[int | None, Option(help="Models to run at once, through Ray.")] = None,
    ray_address: Annotated[str | None, Option(help="Join this Ray cluster: HOST:PORT, or auto.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run one of N parts, as in a Slurm array.")] = None,
    endpoint: o.Endpoint = None,
    concurrency: o.Concurrency = None,
    retries: Annotated[int | None, Option(help="Of each request to the endpoint. [default: 5]")] = None,
    request_timeout: Annotated[float | None, Option(help="Seconds to wait for a reply. [default: 600]")] = None,
    request_args: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Added to each request.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the chains and estimate memory; run nothing.")] = False,
) -> None:
    """Run the chains that are missing, then report."""
    settings = o.given(
        **{
            **locals(),
            "template_args": o.pairs(template_args, "--template-args"),
            "request_args": o.pairs(request_args, "--request-args"),
        }
    )
    settings = {name: value for name, value in settings.items() if name not in ("studies", "dry_run")}
    from graft.api import as_study

    act = _print_cost if dry_run else _run
    if not studies or len(studies) == 1:
        act(as_study(studies[0] if studies else None, settings))
        return
    if out and len({path.stem for path in studies}) < len(studies):
        raise GraftError("With --out, each study runs in a folder named after its file. Give the files distinct names.")
    grid = {path: as_study(path, settings | ({"out": Path(out, path.stem)} if out else {})) for path in studies}
    folders, failed = [], []
    for path, study in grid.items():
        print(f"\n{printable(str(path))}", flush=True)
        try:
            folders.append(act(study))
        except GraftError as error:  # one gated model should not cost the night's other cells
            log.warning("%s failed: %s", path, error)
            failed.append(str(path))
        gc.collect()  # the next model needs this one's memory
    if not dry_run and len(folders) > 1:
        print_comparison(folders)
    if failed:
        raise GraftError(f"{len(failed)} of {len(grid)} studies failed: {', '.join(failed)}. Mend them and run again.")


def probe(
    run: o.RunFolder,
    limit: o.Limit = None,
    steps: Annotated[int, Option(help="How far to follow greedy's chain.")] = 32,
    token_or_cache: Annotated[bool, Option(help="Also decode the crossed chains, which takes longest.")] = True,
    model: Annotated[str | None, Option(help="Where the run's model is now, if it has moved.")] = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = None,
    vectors: o.Vectors = None,
    checker: o.Checker = None,
    batch_size: o.BatchSize = None,
    device: o.Device = None,
    kernels: o.Kernels = None,
    device_map: o.DeviceMap = None,
) -> None:
    """Measure what the grafts do inside the model, on the stratum."""
    probed = graft.probe(**o.given(**locals()))
    from graft.report.sections import mechanism, sections
    from graft.report.terminal import print_sections

    print_sections(sections(probed._contents.summary, [mechanism]))
    log.info("Report: %s", probed.path / "report.html")


def _run(study: "Study") -> Path:
    finished = graft.run(study)
    print_run(finished)
    return finished.path


def _print_cost(study: "Study") -> Path:
    from graft.api import prepared
    from graft.pipeline.dry_run import estimate

    with prepared(study) as job:
        cost = estimate(job)
    chains = " to ".join(f"{n:,}" for n in dict.fromkeys((cost.fewest_chains, cost.most_chains)))
    print(f"{cost.problems:,} problems need {chains} more chains: at most {cost.most_chains * cost.cap:,} tokens.")
    if study.endpoint:
        return job.folder.path
    print(
        f"Memory in {cost.dtype}: {cost.weight_bytes / 1e9:.2f} GB of weights, and up to "
        f"{cost.cache_bytes / 1e9:.2f} GB of cache for a batch of {cost.batch_size:,}. Less will do, more slowly."
    )
    return job.folder.path
