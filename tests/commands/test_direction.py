import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import graft
from graft.models.prompts import Prompter
from graft.pipeline import fit_record, prompt_states
from graft.vectors.files import load_vectors
from tests.support.helpers import assert_refused, no_figures, parse_jsonl, write_jsonl
from tests.support.planted import imported
from tests.support.stories import stories


def question(story, is_solved, number=1):
    return f"{number} {story} {'yes yes yes' if is_solved else 'NO NO NO'}"


def rows_of(count=40):
    """Each story comes twice, and its ending says whether it is solved."""
    return [
        {
            "id": f"p{index}-{number}",
            "question": question(story, index % 2, number),
            "gold": "1",
            "level": index % 4,
            "responses": [f"\\boxed{{{index % 2}}}"] * 2,
        }
        for index, story in enumerate(stories(count))
        for number in (1, 22)
    ]


@pytest.fixture(scope="module")
def fit(checkpoint, tmp_path_factory):
    run = imported(tmp_path_factory.mktemp("direction") / "run", rows_of(), model=checkpoint)
    with no_figures():
        return run.path, graft.direction(run, hold_out=0.25, progress=False)


@pytest.fixture
def folder(fit, tmp_path, undrawn):
    return shutil.copytree(fit[0], tmp_path / "run")


def test_the_vector_is_the_difference_of_means_of_the_problems_that_it_records(fit, checkpoint):
    path, found = fit
    assert found["best"]["auroc"] > 0.9 and found["best"]["p"] < 0.01 and found["baselines"]["text"]["value"] > 0.9
    problems = graft.open_run(path).problems
    load_vectors([found["vector"]])
    seen = fit_record.left_out("direction", problems)
    assert (len(seen), found["contrast"]["held_out"]) == (60, 20)
    assert fit_record.layer_of("direction") == found["best"]["layer"]
    renumbered = [type(p)(p.id, f"7{p.question}", p.gold) for p in problems]
    kept = fit_record.left_out("direction", renumbered)
    assert [p.key in kept for p in renumbered] == [p.key in seen for p in problems]
    assert (fit_record.left_out("zero", problems), fit_record.layer_of("zero")) == (frozenset(), None)

    model = AutoModelForCausalLM.from_pretrained(checkpoint)
    prompter = Prompter(AutoTokenizer.from_pretrained(checkpoint), graft.Study().prompt, None, {}, None)
    states = []
    model.model.layers[found["best"]["layer"]].register_forward_hook(lambda _, __, out: states.append(out[0, -1]))
    used = [problem for problem in problems if problem.key in seen]
    with torch.no_grad():
        for problem in used:
            model(torch.tensor([prompter.encode(problem)]), use_cache=False)
    states, solved = torch.stack(states), torch.tensor(["yes" in problem.question for problem in used])
    difference = states[solved].mean(0) - states[~solved].mean(0)
    want = difference / difference.norm() * states.norm(dim=1).mean()
    assert (load_file(found["vector"])["direction"] - want).norm() < 1e-3 * want.norm()


def test_later_calls_and_the_report_need_no_weights(fit, folder, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(prompt_states, "load_model", None)
    again = json.loads(
        cli("direction", folder, "--hold-out", 0.25, "--json", "--to", tmp_path / "v.safetensors").stdout
    )
    assert again == {**fit[1], "vector": str(tmp_path / "v.safetensors")}
    printed = cli("direction", folder, "--hold-out", 0.25, "--contrast", "level < 2").stdout
    assert "problems with level < 2" in printed and "Ridge probe" in printed
    run = graft.open_run(folder)
    assert run.summary()["direction"]["contrast"]["condition"] == "level < 2"
    assert "problems with level &lt; 2" in run.report().read_text()
    assert len(run.figure("direction").axes) == 2 and len(run.table("direction")) == len(again["layers"])


def test_new_problems_are_ranked_without_golds(folder, cli, tmp_path):
    rows = [{"id": i, "question": question(story, i % 2)} for i, story in enumerate(stories(10, seed=5))]
    rows.append({"id": "long", "question": "x " * 20_000})
    new = write_jsonl(tmp_path / "new.jsonl", rows)
    next((folder / "direction/states").glob("*.safetensors")).write_bytes(b"damaged")
    ranking = parse_jsonl(cli("direction", folder, "--data", new).stdout)
    assert [row["rank"] for row in ranking] == [*range(1, 11), None]
    assert np.mean(["yes" in row["question"] for row in ranking[:5]]) >= 0.8
    assert not any(row["seen"] for row in ranking)


def test_a_direction_is_not_shown_once_the_outcomes_have_changed(fit, checkpoint, tmp_path):
    run = imported(tmp_path / "run", rows_of(41), model=checkpoint)
    shutil.copytree(fit[0] / "direction", run.path / "direction")
    summary = run.summary()
    assert (summary["direction"], summary["direction_outdated"]) == (None, True)


def test_problems_of_one_template_are_split_and_the_result_says_so(checkpoint, tmp_path, undrawn):
    rows = [{**row, "question": f"What is {index} mod 4?"} for index, row in enumerate(rows_of(12))]
    run = imported(tmp_path / "run", rows)
    with pytest.raises(graft.GraftError, match="does not name its model"):
        graft.direction(run)
    assert not graft.direction(run, model=checkpoint, progress=False)["siblings_share_folds"]


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--contrast", "level > 9"], "at least 10 problems on each side"),
        (["--contrast", "levle > 1"], "level"),
        (["--contrast", "level > 0", "--against", "level > 1"], "both sides"),
        (["--hold-out", 1], "from 0 to below 1"),
        (["--to", "vector.pt"], ".safetensors"),
    ],
)
def test_bad_input_is_refused(fit, cli, flags, words):
    assert_refused(cli("direction", fit[0], *flags), words)
