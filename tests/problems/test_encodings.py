import json

import pytest

from graft import GraftError, load_problems
from graft.records import Problem
from graft.rewrites.files import read_twins
from graft.rollouts import RolloutReader, read_groups

WESTERN = [
    "A café sells 3 cups.",
    "The piñata holds 12 sweets.",
    "Tom’s “five” pens cost €5 or £4.",
    "Où est la sœur d'Hélène, à vélo ?",
    "João comprou três maçãs. Quais são as opções?",
    "¿Cuántos años tiene José?",
    "Søren køber 3 æbler på lørdag.",
    "Find x²y³z + ½ in cm³, or sin³a in inches³.",
    "è",
]
OTHERS = [
    ("cp1250", "Paweł ma 5 jabłek."),
    ("cp1250", "Oblicz pole trójkąta."),
    ("cp1250", "Petr má pět jablek."),
    ("cp1250", "Mennyi az első szám?"),
    ("cp1250", "Ivan ima četiri jabuke."),
    ("cp1250", "Ion are mere şi pere."),
    ("cp1251", "Сколько?"),
    ("gbk", "小明有五个苹果"),
]
FILLER = "".join(f"Question {i} {'word ' * 20},1\n" for i in range(1000))


@pytest.fixture
def last_question(tmp_path):
    def read(question, saved_as, before="", **options):
        (tmp_path / "p.csv").write_bytes(f'question,answer\n{before}"{question}",1\n'.encode(saved_as))
        return load_problems(tmp_path / "p.csv", **options)[-1].question

    return read


@pytest.mark.parametrize("question", WESTERN)
def test_western_text_needs_no_flag(last_question, question, caplog):
    for encoding in "utf-8", "utf-16", "utf-16-le", "utf-16-be":
        assert last_question(question, encoding) == question
    assert not caplog.text
    assert last_question(question, "cp1252") == question
    assert caplog.text.count("--encoding") == 1


@pytest.mark.parametrize(("encoding", "question"), OTHERS)
def test_other_code_pages_need_the_flag(last_question, encoding, question):
    with pytest.raises(GraftError, match="--encoding"):
        last_question(question, encoding)
    assert last_question(question, encoding, encoding=encoding) == question


def test_odd_text_is_still_utf_8(last_question):
    assert last_question("é" * 3000, "utf-8") == "é" * 3000


def test_a_late_letter_decides(last_question):
    for encoding in "utf-8", "cp1252", "utf-16-be":
        assert last_question("A café?", encoding, FILLER) == "A café?"
    with pytest.raises(GraftError, match="--encoding"):
        last_question("Petr má pět jablek.", "cp1250", FILLER)


def test_damaged_utf_8_is_not_taken_for_a_code_page(tmp_path):
    (tmp_path / "p.csv").write_bytes("question,answer\nZoë?,1\n".encode() + b"caf\xe9,2\n")
    with pytest.raises(GraftError, match=r"damaged.*--encoding"):
        load_problems(tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("saved_as", "named", "message"),
    [
        ("utf-8", "klingon", "no encoding 'klingon'"),
        ("utf-8", "base64", "no encoding 'base64'"),
        ("utf-8", "cp1250", "is utf-8, not cp1250"),
        ("utf-16", "utf-8", "is utf-16, not utf-8"),
        ("cp1250", "utf-8", "is not utf-8 at .*Pawe"),
        ("cp1250", "utf-16-le", "is not utf-16-le"),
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
