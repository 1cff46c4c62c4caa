"""`graft check`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from graft.cli.flags import Json, noting


@noting(
    limit="Problems for the noise floor. [default: 8; 64 on a GPU]",
    max_new_tokens="Their cap. [default: 24; 256 on a GPU]",
)
def check(
    model: Annotated[str, typer.Argument(help="A hub name or a folder.")], as_json: Json = False, **settings: Any
) -> None:
    """Test that grafts are exact on this model and device."""
    from rich.console import Console

    from graft.commands.check import check_model
    from graft.report.terminal import table
    from graft.report.words import rate

    result = check_model(model, settings)
    if as_json:
        print(json.dumps({"passed": result.passed, **asdict(result)}, indent=2))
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
        print(
            f"These kernels {'promise' if result.batch_invariant else 'cannot promise'} the same chains in any batch."
        )
        print("Passed." if result.passed else "Failed. Try --dtype float32.")
    raise typer.Exit(0 if result.passed else 1)
