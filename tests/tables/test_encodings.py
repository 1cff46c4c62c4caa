import json

import pytest

from graft import GraftError, load_problems
from graft.records import Problem
from graft.rewrites.files import read_twins
from graft.rollouts import RolloutReader, read_groups

TEXTS = [
    ("cp1252", "Tom’s café sells “five” cups for €5."),
    ("cp1250", "Paweł ma 5 lat."),
    ("cp1254", "Ayşe'nin kaç elması var?"),
    ("cp1251", "Сколько?"),
    ("gbk", "小明有五个苹果"),
    ("utf-16-le", "How many?"),
    ("utf-16-be", "How many?"),
    ("utf-32", "How many?"),
]
FILLER = "".join(f"Question {i} {'word ' * 20},1\n" for i in range(1000))


@pytest.fixture
def last_question(tmp_path):
    def read(question, saved_as, before="", **options):
        (tmp_path / "p.csv").write_bytes(f'question,answer\n{before}"{question}",1\n'.encode(saved_as))
        return load_problems(tmp_path / "p.csv", **options)[-1].question

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_needs_no_flag(last_question, encoding, caplog):
    for _, question in TEXTS:
        assert last_question(question, encoding) == question
    assert not caplog.text


@pytest.mark.parametrize(("encoding", "question"), TEXTS)
def test_anything_else_needs_the_flag(last_question, encoding, question):
    with pytest.raises(GraftError, match="--encoding cp1252"):
        last_question(question, encoding)
    assert last_question(question, encoding, encoding=encoding) == question


def test_a_late_letter_counts(last_question):
    assert last_question("A café?", "utf-8", FILLER) == "A café?"
    with pytest.raises(GraftError, match="--encoding"):
        last_question("A café?", "cp1252", FILLER)


def test_damaged_utf_8_is_not_taken_for_a_code_page(tmp_path):
    (tmp_path / "p.csv").write_bytes("question,answer\nZoë?,1\n".encode() + b"caf\xe9,2\n")
    with pytest.raises(GraftError, match=r"not utf-8 text.*caf.*--encoding"):
        load_problems(tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("saved_as", "named", "message"),
    [
        ("utf-8", "klingon", "no encoding 'klingon'"),
        ("utf-8", "base64", "no encoding 'base64'"),
        ("utf-16", "utf-8", "is not utf-8"),
        ("cp1250", "utf-8", "is not utf-8 text, at .*Pawe"),
        ("cp1250", "utf-16", "is not utf-16"),
    ],
)
def test_a_wrong_name_is_refused(last_question, saved_as, named, message):
    with pytest.raises(GraftError, match=f"{message}.*--encoding"):
        last_question("Paweł?", saved_as, encoding=named)


def test_twins_and_rollouts_take_an_encoding(tmp_path):
    path = tmp_path / "rows.json"
    row = {"question": "Pět?", "gold": "5", "twin_of": "p", "rewrite": "czech", "text": "5"}
    path.write_bytes(json.dumps(row, ensure_ascii=False).encode("cp1250"))
    assert next(read_twins(path, [Problem("p", "Five?", "5")], set, encoding="cp1250")).question == "Pět?"
    for content in row, {"samples": [{"epoch": 1, "input": "Pět?", "target": "5"}]}:
        path.write_bytes(json.dumps(content, ensure_ascii=False).encode("cp1250"))
        assert next(read_groups(path, RolloutReader(encoding="cp1250"))).problem.question == "Pět?"
