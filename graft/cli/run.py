"""Commands that decode."""

import gc
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import graft
from graft.cli.flags import MOVED_MODEL, Json, RunFolder
from graft.cli.help import with_help
from graft.cli.results import print_comparison, print_run
from graft.errors import GraftError, log
from graft.util.text import printable

if TYPE_CHECKING:
    from graft.study import Study


@with_help(
    "graft run --data gsm8k --limit 100 --out runs/first",
    common="--model --data --limit --out --k --max-new-tokens --dry-run",
)
def run(
    studies: Annotated[
        list[Path] | None,
        Argument(
            metavar="STUDY.toml",
            help="Take the settings from this TOML file; flags override them. Several files run in turn.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the chains and estimate the time and memory, but run nothing.")
    ] = False,
    **settings: Any,
) -> None:
    """Sample each problem, retry those that all samples miss, and report.

    Each reply is a chain, and each way to decode one is an arm. The retries are grafts, which replace one hidden state
    of the model, and controls, which show what luck alone recovers. A run that exists decodes only what it lacks.
    """
    from graft.commands.run import as_study

    out = settings.get("out")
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


@with_help("graft probe runs/first --limit 20", common="--limit --steps --token-or-cache", model=MOVED_MODEL)
def probe(
    run: RunFolder,
    limit: Annotated[
        int | None,
        Option(metavar="N", help="Probe only this many stratum problems, chosen by the seed. [default: all]"),
    ] = None,
    steps: Annotated[
        int, Option(metavar="N", help="Follow each graft's effect for this many tokens of greedy's chain.")
    ] = 32,
    token_or_cache: Annotated[
        bool,
        Option(
            help="Also test whether a graft works through its first token or through the cache that it leaves. This "
            "decodes more chains, and takes longest."
        ),
    ] = True,
    **settings: Any,
) -> None:
    """Measure what the grafts change in the states and the attention.

    It loads the run's model, and compares a grafted pass with a plain one on the problems that all samples missed.
    """
    probed = graft.probe(run, limit=limit, steps=steps, token_or_cache=token_or_cache, **settings)
    from graft.analyses import mechanism
    from graft.analyses.presenting import sections_of
    from graft.report.terminal import print_sections

    print_sections(sections_of(mechanism.ANALYSIS, probed.typed_summary))
    log.info("Report: %s", probed.path / "report.html")


@with_help(
    "graft check HuggingFaceTB/SmolLM2-360M-Instruct",
    common="--device --dtype --json",
    limit="Use this many problems to test whether the batch size changes a chain. [default: 8, or 64 on a GPU]",
    max_new_tokens="Decode this many tokens of each of those problems. [default: 24, or 256 on a GPU]",
)
def check(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="Check this model, which is a name on the Hugging Face hub or a local folder."),
    ],
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Test that grafts are exact on this model and device.

    It compares graft's engine with a plain forward pass, and exits with 1 if they differ by more than rounding.
    """
    from rich.console import Console

    from graft.commands.check import check_model
    from graft.report.terminal import table
    from graft.report.words import rate

    result = check_model(model, settings)
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    else:
        print(f"The {result.engine} engine with {result.kernels}'s kernels, on {result.hardware},")
        print(f"against a plain, uncached forward pass{'' if result.plain_error is None else ' in float32'}:")
        Console().print(table([["Arm", "Logit error"], *([arm, f"{e:.1e}"] for arm, e in result.errors.items())]))
        if result.plain_error is not None:
            print(f"A plain pass in this dtype errs by up to {result.plain_error:.2g}.")
        print(f"Rounding may cause an error of up to {result.tolerance:.2g}.")
        print(f"Tokens agree in {result.same_tokens} of {result.chains} chains.")
        print(f"An identity graft {'equals' if result.identity_is_greedy else 'differs from'} greedy.")
        noise = result.batch_noise
        print(
            f"Noise floor: batch size changes greedy's first {result.noise_tokens} tokens on {noise.hits} of "
            f"{noise.n} problems ({rate(noise)})."
        )
        print(f"The same chains in any batch are {'promised' if result.batch_invariant else 'not promised'} here.")
        print("Passed." if result.passed else "Failed. Try --dtype float32.")
    raise Exit(0 if result.passed else 1)


def _run(study: "Study") -> Path:
    finished = graft.run(study)
    print_run(finished)
    return finished.path


def _print_cost(study: "Study") -> Path:
    from graft.pipeline.estimate import estimate
    from graft.pipeline.open_job import prepared
    from graft.report.words import about, duration

    with prepared(study) as job:
        cost = estimate(job)
    chains = " to ".join(f"{n:,}" for n in dict.fromkeys((cost.fewest_chains, cost.most_chains)))
    print(f"{cost.problems:,} problems need {chains} more chains: at most {cost.most_chains * cost.cap:,} tokens.")
    is_timed = cost.seconds and not study.sample_endpoint  # the engine's speed says nothing of a server's
    time = f", which is very roughly {duration(cost.seconds or 0)} here" if is_timed else ""
    print(f"Expect about {about(cost.likely_tokens)} tokens{time}.")
    if study.endpoint:
        return job.folder.path
    print(
        f"Memory in {cost.dtype}: {cost.weight_bytes / 1e9:.2f} GB of weights, and up to "
        f"{cost.cache_bytes / 1e9:.2f} GB of cache for a batch of {cost.batch_size:,}. Less will do, more slowly."
    )
    return job.folder.path
