"""Tables and runs whose right answers are known."""

import numpy as np

import graft
from graft.analyses.table import Table
from graft.pipeline.importing import build_run
from tests.support.designs import design_of, vector_of
from tests.support.helpers import write_jsonl

DESIGN = design_of(6, (26,))


def table_of(results, design=DESIGN):
    """`results` maps arm names to a column of 1, 0 and -1; other arms are missing."""
    table = Table.blank(len(next(iter(results.values()))), [*design.arms, *design.measures], design.measures)
    table.gold[:] = np.arange(len(table))
    for column, arm in enumerate(table.arms):
        if arm.name in results:
            table.result[:, column] = results[arm.name]
    table.present[:] = table.result >= 0
    table.answer[:] = np.where(table.result == 1, table.gold[:, None], -1)
    return table


def simulated(rng, problems, advantage=0.0, shape=(0.5, 1.0)):
    """Each arm is one more draw at the problem's own rate; a graft also succeeds with chance `advantage`."""
    rate = rng.beta(*shape, problems)
    chances = {arm.name: rate + (1 - rate) * advantage * (arm.kind == "graft") for arm in DESIGN.arms}
    return table_of({name: rng.random(problems) < chance for name, chance in chances.items()})


def imported(folder, rows, **settings):
    folder.parent.mkdir(parents=True, exist_ok=True)
    build_run([write_jsonl(folder.with_suffix(".jsonl"), rows)], folder, graft.Study(**settings))
    return graft.open_run(folder)


def planted_rows(problems, seed=0, skill=0.0, topic="sums"):
    """Chains as graft exports them, with LaTeX, subjects and levels; `bos` is always empty and `prev` is greedy."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(problems):
        level, gold = index % 5 + 1, index + 10
        rate = min(rng.beta(0.6, 0.5 * level) + skill, 1)
        problem = {
            "id": f"p{index}",
            "question": f"On {topic}: pens cost $3 and pads $4. Find $\\frac{{{2 * gold}}}{{2}}$.",
            "gold": str(gold),
            "subject": ("Algebra", "Geometry", "Number $theory$")[index % 3],
            "level": level,
        }
        texts, solved = {}, False
        for arm in DESIGN.arms:
            if solved and arm not in DESIGN.samples and arm.name not in ("greedy", "avg@26"):
                continue
            right = rng.random() < rate + 0.03 * (arm.kind == "graft")
            solved |= right and arm in DESIGN.samples
            answer, verb = gold if right else gold + rng.integers(1, 4), rng.choice(["halve", "split", "divide"])
            text = f"First we {verb} it: \\[ x = \\frac{{{2 * gold}}}{{\\sqrt{{4}}}} \\] So $\\boxed{{{answer}}}$."
            texts[arm.name] = {"bos": "", "prev": texts.get("greedy")}.get(vector_of(arm), text)
            tokens = [1] * (len(texts[arm.name]) // 3 + 1)
            rows.append({**problem, "arm": arm.name, "text": texts[arm.name], "tokens": tokens, "stop": "eos"})
    return rows


def twin_rows(problems, seed=0, samples=4, harm=lambda index, rng: 0.3 * rng.random(), question=None):
    """Originals and their twins, which succeed less often by a share `harm`."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(problems):
        rate, loss = rng.beta(2, 0.7), harm(index, rng)
        text = question(index) if question else f"What is {index} + 1?"
        problem = {"id": f"p{index}", "question": text, "gold": "5", "subject": "ABCD"[index % 4], "level": index % 3}
        twins = [
            {**problem, "id": f"p{index}-{n}", "question": f"{text} ({n})", "twin_of": f"p{index}", "rewrite": rewrite}
            for n, rewrite in enumerate(("rephrase", "typos", "rename") * 3)
        ]
        for row in (problem, *twins):
            for arm in ("greedy", *(f"sample:{i}" for i in range(samples))):
                right = rng.random() < (rate if samples else 1) * (1 if row is problem else 1 - loss)
                rows.append({**row, "arm": arm, "text": f"\\boxed{{{5 if right else rng.integers(4)}}}"})
    return rows
