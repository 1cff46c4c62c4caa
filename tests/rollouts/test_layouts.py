"""Each writer's layout, planted with the same chains."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graft
from tests.support.helpers import assert_refused, exported, parse_jsonl, write_jsonl

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

pytestmark = pytest.mark.usefixtures("undrawn")

# (question, gold, each sample's answer): one solved, and two in the stratum.
PLANTED = [("Add 2 and 5.", "7", [1, 7]), ("Double 600.", "1200", [3, 4]), ("Halve 18.", "9", [8, 8])]
CHAT = "system\nBe brief.\nuser\n{}\nassistant\n"


def says(answer):
    return f"So it is \\boxed{{{answer}}}."


def lm_eval(i, question, gold, answers):
    solution = f"Some working.\n#### {int(gold):,}"
    options = {"do_sample": True, "temperature": 0.6, "top_p": 0.95, "max_gen_toks": 12}
    arguments = {"gen_args_0": {"arg_0": f"Q: {question}\nA:", "arg_1": options}}
    row = {"doc_id": i, "doc": {"question": question, "answer": solution}, "target": solution, "arguments": arguments}
    return [{**row, "resps": [list(map(says, answers))], "filter": name} for name in ("strict", "flexible")]


def verl_dump(i, question, gold, answers):
    row = {"input": CHAT.format(question), "gts": gold, "step": 40}
    return [{**row, "output": says(a), "score": 1.0 if str(a) == gold else -1.0} for a in answers]


def verl_generation(i, question, gold, answers):
    row = {"data_source": "mine", "prompt": [{"role": "user", "content": question}], "extra_info": {"index": i}}
    return [{**row, "reward_model": {"style": "rule", "ground_truth": gold}, "responses": list(map(says, answers))}]


def qwen(i, question, gold, answers):
    lists = {"code": list(map(says, answers)), "pred": answers, "score": [str(a) == gold for a in answers]}
    return [{"idx": i, "question": question, "gt": gold[:1], "answer": gold, **lists}]


def open_r1(i, question, gold, answers):
    texts = [f"<think>Maybe \\boxed{{{gold}}}?</think>{says(a)}" for a in answers]
    chat = [{"role": "user", "content": question}, {"role": "assistant", "content": texts[0]}]
    row = {"problem": question, "solution": "Prose.", "answer": gold, "uuid": f"u{i}", "messages": chat}
    return [{**row, "generations": texts, "finish_reasons": None if i else ["stop", "stop"]}]


def inspect(i, question, gold, answers):
    def sample(epoch, answer):
        reply = {"role": "assistant", "content": [{"type": "text", "text": "attachment://r"}]}
        return {
            **{"id": i, "epoch": epoch, "input": question, "target": gold, "attachments": {"r": says(answer)}},
            "messages": [{"role": "user", "content": f"Solve: {question}"}, reply],
            "output": {"choices": [{"message": reply, "stop_reason": "stop"}]},
            "scores": {"match": {"value": "C" if str(answer) == gold else "I"}},
        }

    failed = {**sample(3, 0), "output": {"choices": []}, "error": {"message": "timeout"}}
    return [*(sample(epoch, answer) for epoch, answer in enumerate(answers, 1)), failed]


def minimal(i, question, gold, answers):
    return [{"question": question, "gold": gold, "text": says(a)} for a in answers]


def vllm(i, question, gold, answers):
    outputs = [{"text": says(a), "token_ids": [5, 6], "finish_reason": "stop"} for a in answers]
    return [{"question": question, "answer": gold, "outputs": outputs}]


def write(path, layout, planted=PLANTED):
    rows = [row for i, problem in enumerate(planted) for row in layout(i, *problem)]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"version": 2, "status": "success", "eval": {"task": "t"}, "samples": rows}))
    elif path.suffix == ".eval":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
            for row in rows:
                archive.writestr(f"samples/{row['id']}_epoch_{row['epoch']}.json", json.dumps(row))
    else:
        write_jsonl(path, rows)
    return path


@pytest.mark.parametrize(
    ("layout", "suffix"),
    [
        *((layout, "jsonl") for layout in (lm_eval, verl_dump, qwen, open_r1, minimal, vllm)),
        *((verl_generation, "parquet"), (open_r1, "parquet"), (inspect, "json"), (inspect, "eval")),
    ],
)
def test_layouts(cli, tmp_path, layout, suffix):
    result = cli("import", write(tmp_path / f"in.{suffix}", layout), "--out", tmp_path / "run")
    assert result.exit_code == 0, result.stderr
    rows = [(r["question"], r["gold"], r["arm"], r["answer"]) for r in exported(tmp_path / "run")]
    assert rows == [(q, gold, f"sample:{i}", str(a)) for q, gold, answers in PLANTED for i, a in enumerate(answers)]
    summary = graft.open_run(tmp_path / "run").summary()
    assert (summary["k"], summary["stratum"], summary["imported"]["disagreements"]) == (2, 2, 0)
    assert summary["recovery"]["grafts"] is summary["recovery"]["resample"] is None


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_grafts_own_export_comes_back_whole(cli, finished, tmp_path, suffix):
    file = finished.export("chains", tmp_path / f"chains.{suffix}")
    assert cli("import", file, "--out", tmp_path / "run").exit_code == 0
    again = graft.open_run(tmp_path / "run")
    assert again.summary()["recovery"] == finished.summary()["recovery"]
    assert again.summary()["verdicts"] == finished.summary()["verdicts"]
    assert [(r["arm"], r["tokens"], r["prompt_tokens"], r["correct"]) for r in exported(again)] == [
        (r["arm"], r["tokens"], r["prompt_tokens"], r["correct"]) for r in exported(finished)
    ]


def test_disagreements_are_listed(cli, tmp_path):
    rows = verl_dump(0, "Halve 1.", "0.5", ["\\frac{1}{2}", 2])
    result = cli("import", write_jsonl(tmp_path / "in.jsonl", rows), "--out", tmp_path / "run")
    (row,) = parse_jsonl((tmp_path / "run/disagreements.jsonl").read_text())
    assert (row["arm"], row["correct"], row["source_correct"]) == ("sample:0", True, False)
    assert "the source said wrong" in result.stdout


def test_short_goldless_and_conflicting_problems_are_counted(cli, tmp_path):
    planted = [*PLANTED, ("Short.", "1", [2]), ("No gold.", "", [2]), ("Twice.", "1", [2]), ("Twice.", "3", [2])]
    cli("import", write(tmp_path / "in.jsonl", minimal, planted), "--out", tmp_path / "run")
    summary = graft.open_run(tmp_path / "run").summary()
    assert (summary["problems"], summary["k"], summary["stratum"], summary["undecided"]) == (4, 2, 2, 1)
    assert summary["left_out"] == {"no_gold": 1, "conflicting_golds": 1}


def test_steps_are_not_pooled(cli, tmp_path):
    rows = verl_dump(0, *PLANTED[0])
    file = write_jsonl(tmp_path / "in.jsonl", [*rows, {**rows[0], "step": 80}])
    assert_refused(cli("import", file, "--out", tmp_path / "run"), "line 3", "40 and 80", "--step")
    assert not (tmp_path / "run").exists()
    assert cli("import", file, "--out", tmp_path / "run", "--step", 80).exit_code == 0
    assert len(exported(tmp_path / "run")) == 1
    assert_refused(cli("import", file, "--out", tmp_path / "run", "--step", 40), "already a run")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"question": "Q", "gold": "1"}, "no responses"),
        ({"question": "Q", "gold": "1", "text": {"a": 1}}, "must be text"),
        ({"question": "Q", "gold": "1", "text": "1", "arm": "beam"}, "not an arm"),
        ({"doc": {"question": "Q", "answer": "1"}, "resps": []}, "lm-eval"),
    ],
)
def test_bad_rows(cli, tmp_path, row, words):
    assert_refused(cli("import", write_jsonl(tmp_path / "in.jsonl", [row]), "--out", tmp_path / "run"), "line 1", words)


def test_a_run_fills_in_the_stratum_only_and_sets_unknowns_once(cli, checkpoint, tmp_path):
    out = tmp_path / "run"
    cli("import", write(tmp_path / "in.jsonl", minimal, [*PLANTED, ("Short.", "1", [2])]), "--out", out)
    assert_refused(cli("run", "--out", out), "--model")
    result = cli("run", "--out", out, "--model", checkpoint, "--max-new-tokens", 6, "--temperature", 1)
    generated = [row for row in exported(out) if row["tokens"]]
    assert {row["question"] for row in generated} == {"Double 600.", "Halve 18."}
    assert len(generated) == 2 * (1 + 7 + 2 + 1)
    assert "unmatched" in result.stdout and not graft.open_run(out).summary()["grafts_vs_resample"]["matched"]
    assert_refused(cli("run", "--out", out, "--temperature", 0.5), "temperature")


@pytest.mark.parametrize(
    ("layout", "prompt"),
    [
        (lm_eval, "<s>Q: Halve 18.\nA:"),
        (verl_dump, "<s>system\nBe brief.</s>\n<s>user\nHalve 18.</s>\n<s>assistant\n"),
        (verl_generation, "<s>user\nHalve 18.</s>\n<s>assistant\n"),
    ],
)
def test_the_sources_prompt_is_templated_exactly_once(cli, tmp_path, layout, prompt):
    from tests.support.models import save_checkpoint, tiny_tokenizer

    model = save_checkpoint(tmp_path / "model")
    template = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}<s>assistant{{ '\n' }}"
    (model / "chat_template.jinja").write_text(template)
    cli("import", write(tmp_path / "in.jsonl", layout), "--out", tmp_path / "run", "--model", model)
    run = graft.run(out=tmp_path / "run", max_new_tokens=12, grafts="zero")
    assert tiny_tokenizer().decode(exported(run)[-1]["prompt_tokens"]) == prompt
    assert run.summary()["grafts_vs_resample"]["matched"] == (layout is lm_eval)


def test_a_stripped_prompt_keeps_its_own_date():
    from graft.models.prompts import Prompter
    from graft.rollouts import RolloutReader
    from tests.support.models import tiny_tokenizer

    tokenizer = tiny_tokenizer()
    tokenizer.chat_template = (
        "<s>system<pad>\n\nToday: {{ strftime_now('%d %b %Y') }}\n\n</s>user<pad>\n\n{{ messages[-1].content }}"
        "</s>assistant<pad>{{ '\n\n' }}"
    )
    original = "<s>system<pad>\n\nToday: 03 Mar 2025\n\n</s>user<pad>\n\nWhy?</s>assistant<pad>\n\n"
    stripped = tokenizer.decode(tokenizer(original).input_ids, skip_special_tokens=True)
    problem = RolloutReader().read({"input": stripped, "output": "", "gts": "1"}).problem
    assert problem.question == "Why?" and tokenizer.decode(Prompter(tokenizer, "").encode(problem)) == original
