"""A whole run, checked from its export."""

from collections import defaultdict

import pytest
from scipy import stats
from transformers import AutoModelForCausalLM, AutoTokenizer

import graft
from graft.arms.registry import parse_arm
from graft.edits import DEFAULT_GRAFTS
from tests.support.helpers import exported, write_jsonl
from tests.support.models import plain_logits, save_checkpoint

pytestmark = pytest.mark.usefixtures("undrawn")

BASE = {"sample:0", "sample:1", "sample:2", "greedy"}
EVERY = BASE | {"sample:3", "sample:4", "sample:5", "branch:2", "branch:3"} | {f"{g}@1" for g in DEFAULT_GRAFTS}


def by_problem(run):
    results = defaultdict(dict)
    for row in exported(run):
        results[row["problem_id"]][row["arm"]] = row["correct"]
    return results


def right_samples(arms):
    return sum(arms[f"sample:{i}"] for i in range(3))


def test_each_problem_gets_the_arms_that_its_samples_call_for(finished):
    results = by_problem(finished).values()
    assert {0, 1} < {right_samples(arms) for arms in results}
    for arms in results:
        assert set(arms) == {0: EVERY, 1: BASE | {"avg@1"}}.get(right_samples(arms), BASE)


def test_the_summary_agrees_with_a_count_of_the_export(finished):
    summary = finished.summary()
    stratum = [arms for arms in by_problem(finished).values() if not right_samples(arms)]
    assert (summary["problems"], summary["k"], summary["stratum"]) == (24, 3, len(stratum))
    assert (summary["recovery"]["chains"], summary["recovery"]["layer"], summary["fragility"]) == (3, 1, None)
    ladders = {
        "grafts": ["greedy", "zero@1", "gaussian@1"],
        "resample": ["sample:3", "sample:4", "sample:5"],
        "branch": ["greedy", "branch:2", "branch:3"],
    }
    hits = {kind: [any(arms[a] for a in ladder) for arms in stratum] for kind, ladder in ladders.items()}
    for kind, solved in hits.items():
        low, high = stats.binomtest(sum(solved), len(solved)).proportion_ci(method="wilson")
        want = {
            "hits": sum(solved),
            "n": len(solved),
            "rate": sum(solved) / len(solved),
            "low": low,
            "high": high,
        }
        assert summary["recovery"][kind] == pytest.approx(want)
    discordant = [a for a, b in zip(hits["grafts"], hits["resample"], strict=True) if a != b]
    want = stats.binomtest(sum(discordant), len(discordant)).pvalue
    assert summary["grafts_vs_resample"]["p"] == pytest.approx(want)


def test_exported_tokens_replay_in_a_plain_forward_pass(finished, checkpoint):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(checkpoint),
        AutoTokenizer.from_pretrained(checkpoint),
    )
    rows = exported(finished)
    assert {row["stop"] for row in rows} == {"eos", "length"}
    for row in rows:
        arm, tokens, ended = parse_arm(row["arm"]), row["tokens"], row["stop"] == "eos"
        assert tokenizer.decode(row["prompt_tokens"]) == f"<s>[user]{row['question']}[you]"
        assert (2 <= tokens[-1] < 20) == ended and (ended or len(tokens) == 12)
        assert row["text"] == tokenizer.decode(tokens[: -1 if ended else None], skip_special_tokens=True)
        if arm.kind in ("greedy", "graft"):
            assert plain_logits(model, row["prompt_tokens"], tokens, arm).argmax(-1).tolist() == tokens


def test_scope_all_with_fewer_grafts_and_no_controls(study, tmp_path):
    run = graft.run(study, out=tmp_path, scope="all", grafts="avg*0.50", controls="none", layer="0,0.5", limit=8)
    assert all(set(arms) == BASE | {"avg*0.5@0", "avg*0.5@2"} for arms in by_problem(run).values())
    summary = run.summary()
    assert (summary["recovery"]["chains"], summary["recovery"]["layer"]) == (2, 0)
    assert summary["recovery"]["resample"] is summary["recovery"]["branch"] is summary["grafts_vs_resample"] is None


def test_an_empty_stratum_is_a_normal_result(study, finished, tmp_path):
    solved = {name for name, arms in by_problem(finished).items() if right_samples(arms)}
    rows = [problem.columns for problem in finished.problems if problem.id in solved]
    run = graft.run(study, out=tmp_path / "run", data=write_jsonl(tmp_path / "easy.jsonl", rows))
    assert (run.summary()["stratum"], run.summary()["recovery"]["grafts"]) == (0, None)
    assert "stratum is empty" in str(run) and "stratum is empty" in (run.path / "report.html").read_text()


def test_a_prompt_too_long_is_skipped_and_counted(study, tmp_path, caplog):
    rows = [{"question": "Short?", "answer": "1"}, {"question": "Long " * 200, "answer": "1"}]
    run = graft.run(study, out=tmp_path / "run", data=write_jsonl(tmp_path / "long.jsonl", rows))
    assert {row["question"] for row in exported(run)} == {"Short?"}
    assert run.summary()["skipped"] == 1 and "too long" in caplog.text


def test_a_base_model_with_options_and_braces_in_the_prompt(study, tmp_path):
    model = save_checkpoint(tmp_path / "base", "gpt2", chat=False)
    data = write_jsonl(tmp_path / "mc.jsonl", [{"question": "Pick {one}", "options": ["x", "y"], "answer": "B"}])
    run = graft.run(study, out=tmp_path / "run", model=model, data=data, prompt="{a} {question} {}", system="Hi.")
    prompt = AutoTokenizer.from_pretrained(model).decode(exported(run)[0]["prompt_tokens"])
    assert prompt == "<s>Hi.\n\n{a} Pick {one}\n\nOptions (answer with one letter):\nA. x\nB. y {}"


def test_template_arguments_and_the_pinned_date(study, tmp_path):
    model = save_checkpoint(tmp_path / "dated")
    (model / "chat_template.jinja").write_text("{{ strftime_now('%Y') }} {{ mood }} {{ messages[0].content }}")
    run = graft.run(study, out=tmp_path / "run", model=model, limit=1, template_args={"mood": "calm"})
    assert AutoTokenizer.from_pretrained(model).decode(exported(run)[0]["prompt_tokens"]).startswith("2024 calm What")
