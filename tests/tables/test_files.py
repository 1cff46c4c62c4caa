import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import zipfile
from contextlib import suppress

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graft import GraftError, load_problems
from graft.problems.columns import DETECTED
from graft.tables import read_rows
from graft.tables.writing import write_table

ROWS = [{"question": 'A café, "Zoë";\nhow many?', "answer": "2.5"}, {"question": "None left?", "answer": "0"}]
BREAKS = ["a", " ", '"', "\r", "\n", "\r\n"]
EXPECTED = [(str(i), row["question"], row["answer"]) for i, row in enumerate(ROWS)]


def table(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([rows[0], *map(dict.values, rows)])
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def encoded(content):
    return content.encode() if isinstance(content, str) else content


WRITERS = {
    "jsonl": jsonl,
    "array": json.dumps,
    "indented": lambda rows: json.dumps(rows, indent=1),
    "objects": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
    "wrapped": lambda rows: json.dumps({"authors": [{"name": "N"}], "data": {"items": rows}}),
    "by column": lambda rows: json.dumps({name: [row[name] for row in rows] for name in rows[0]}),
    **{
        f"pandas {orient}": lambda rows, orient=orient: pd.DataFrame(rows).to_json(orient=orient)
        for orient in ("columns", "index", "split", "table")
    },
    "csv": table,
    "tsv": lambda rows: table(rows, "\t"),
    "semicolons": lambda rows: table(rows, ";"),
    "xlsx": lambda rows: workbook(S=[list(rows[0]), *(list(row.values()) for row in rows)]),
    "parquet": parquet,
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "set"

    def read(content, **options):
        path.write_bytes(encoded(content))
        return [(p.id, p.question, p.gold) for p in load_problems(path, **options)]

    return read


QUESTIONS = st.text("ab ,;\t\n\"'\\{}[]|é数😀\u2028", max_size=20).map("Q{}?".format)
GOLDS = st.sampled_from(["0", "007", "1/2", "None", "NA", "1e5", "9" * 30, "0." + "3" * 25, "-4", r"\frac12"])


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=12)
@given(st.dictionaries(QUESTIONS, GOLDS, min_size=1, max_size=4), st.booleans())
def test_round_trips(read, writer, pairs, packed):
    content = encoded(WRITERS[writer]([{"question": q, "answer": a} for q, a in pairs.items()]))
    expected = [(str(i), *pair) for i, pair in enumerate(pairs.items())]
    assert read(gzip.compress(content) if packed else content) == expected


@pytest.mark.parametrize("writer", ["jsonl", "csv", "xlsx", "parquet", "indented"])
@settings(max_examples=25)
@given(st.floats(0, 1), st.binary(max_size=4), st.booleans())
def test_damage_never_gives_a_traceback(read, writer, where, noise, cut):
    content = encoded(WRITERS[writer](ROWS))
    at = int(where * len(content))
    with suppress(GraftError):
        read(content[:at] + noise + (b"" if cut else content[at + len(noise) :]))


@pytest.mark.parametrize("writer", ["jsonl", "indented", "csv", "tsv"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends(read, writer, encoding, newline):
    assert read(("\ufeff" + WRITERS[writer](ROWS).replace("\n", newline)).encode(encoding)) == EXPECTED


def cells(tmp_path, text):
    (tmp_path / "c.csv").write_bytes(text.encode())
    return [list(row.fields.values()) for row in read_rows(tmp_path / "c.csv", is_header=DETECTED.is_header)]


@pytest.mark.parametrize("delimiter", ",\t;|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_line_breaks_in_quoted_cells_are_unchanged(tmp_path, delimiter, newline):
    rng = random.Random(0)
    rows = [[f"Q{''.join(rng.choices(BREAKS, k=5))}" for _ in range(3)] for _ in range(30)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=csv.QUOTE_ALL)
    writer.writerows([["question", "answer", "note"], *rows])
    assert cells(tmp_path, text.getvalue()) == rows


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_carriage_return_in_an_unquoted_cell_ends_no_row(tmp_path, newline):
    text = "question\tanswer\tnote\nOne\rtwo?\t3\tx\ry\nFour?\t4\tz\n".replace("\n", newline)
    assert cells(tmp_path, text) == [["One\rtwo?", "3", "x\ry"], ["Four?", "4", "z"]]


@pytest.mark.parametrize(
    "content",
    [
        "Question,Answer\nOne?,2.5\nTwo?,0",
        'sep=;\n QUESTION ; Answer \n"One?";2,5\nTwo?;0\n',
        "Problems, week 3\n,,,\n,question,,answer\n,One?,,2.5\n\n,,,\n,Two?,,0\n",
        "```csv\nquestion,answer\nOne?,2.5\nTwo?,0\n```\n",
        "question,answer\nOne?,2.5,\nTwo?,0,,\n",
        'question, answer\n"One?" , "2.5"\nTwo?, 0\n',
        "question,answer\nOne?,2.5\n\ufeffquestion,answer\nTwo?,0\nTotal,2.5\n",
        '```json\n[\n{"question": "One?", "answer": 2.5},\n{"question": "Two?", "answer": 0.0}]\n```\n',
        workbook(
            Notes=[["Read me"]],
            S=[["Title"], [], [None, "Problem", "Gold"], [None, "One?", 2.5], [], [None, "Two?", 0]],
        ),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(read, content):
    assert read(content) == [("0", "One?", "2.5"), ("1", "Two?", "0")]


@pytest.mark.parametrize(
    ("delimiter", "written", "golds"),
    [
        (";", ["1,234", "1.234", "0,5", "12,5%"], ["1.234", "1234", "0.5", "12.5%"]),
        (";", ["1,234", "1.234", "0.5", "1,2,3"], ["1,234", "1.234", "0.5", "1,2,3"]),
        ("\t", ["2,5", "1.234,5"], ["2.5", "1234.5"]),
        ("\t", ["2,5", "0.5", "1,234"], ["2,5", "0.5", "1,234"]),
        (",", ["2,5", "1.234", '="007"'], ["2,5", "1.234", "007"]),
    ],
)
def test_decimal_marks(read, delimiter, written, golds):
    rows = [{"question": f"Q{i}", "answer": gold} for i, gold in enumerate(written)]
    assert [gold for *_, gold in read(table(rows, delimiter))] == golds


@pytest.mark.parametrize("number", ["1e5", "0.12345678901234567890123", "1" * 30, "0.00001", "1e999"])
def test_json_numbers_keep_their_digits(read, number):
    assert read(f'{{"question": "Q", "answer": {number}}}') == [("0", "Q", number)]


def test_numbers_in_a_workbook(read):
    cells = [(51.0, "General"), (0.1 + 0.2, "General"), (0.25, "0%"), (7, "000"), (1 / 3, "# ?/?")]
    book = openpyxl.Workbook()
    book.active.append(["question", "answer", "added"])
    for row, (value, style) in enumerate(cells, 2):
        book.active.append([f"Q{row}", value, datetime.date(2020, 1, 2)])
        book.active.cell(row, 2).number_format = style
    book.save(file := io.BytesIO())
    assert [gold for *_, gold in read(file.getvalue())] == ["51", "0.3", "25%", "007", "1/3"]


def test_a_tab_separated_cell_may_open_with_a_quotation(read):
    assert read('question\tanswer\n"Two" is what?\t2\n') == [("0", '"Two" is what?', "2")]


def test_exported_csv_reads_back(tmp_path):
    row = {"question": "=1+1", "gold": "-1/2", "text": " so\n" * 50_000}
    write_table(tmp_path / "c.csv", [row], pa.schema(dict.fromkeys(row, pa.string())))
    assert [fields for _, fields in read_rows(tmp_path / "c.csv", is_header=DETECTED.is_header)] == [row]


def sheet(gold):
    return workbook(S=[["question", "answer"], ["Q", gold]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question;answer\nQ;1,234\n", "line 2.*'1,234' has two readings"),
        ("question;answer\nQ;1.234\n", "line 2.*'1.234' has two readings"),
        ("question;answer\nQ;1,5\nR;1.5\n", "mixes decimal points and commas"),
        ("question,answer\nQ,2-Jan\n", "line 2.*into a date"),
        ("question,answer\nQ,1.23457E+15\n", "rounded"),
        ("question,answer\nQ,1\nIf so, what?,2\n", "line 3 has 3 cells"),
        ("question,answer,note\nQ,1,\nIf so, what?,2,\n", "line 3 has 4 cells"),
        ('question,answer\n"Q,1\nR,2\n', "line 2: a quote is not closed"),
        ('question,answer\n"Q,1\n"R",2\n', "line 2: a quote is not closed"),
        ("question,answer,answer\nQ,1,2\n", "given twice"),
        ("question,level\nQ,1\n", "--gold-column, from: question, level"),
        ("question,answer\n", "holds no problems"),
        (sheet(datetime.date(2020, 1, 2)), "row 2.*B2 is stored as a date"),
        (sheet("=1+1"), "B2 is a formula with no stored result"),
        (sheet("#DIV/0!"), "error value"),
        (sheet(10**17), "15 digits"),
        (jsonl(ROWS) + '{"question": "Q', "line 3 is not JSON: Unterminated string"),
        ('{"question": "\\sqrt 4"}\n' + jsonl(ROWS), "line 1 is not JSON: Invalid .escape: column 15"),
        ('\n[\n\n{"question": 1,}]', "line 4 is not JSON"),
        (jsonl(ROWS) + "3\n", "line 3 is not a JSON object"),
        ("[" * 100_000, "nested more than 64"),
        ('{"question": "Q", "answer": 1, "x": ' + "[" * 70 + "]" * 70 + "}", "nested more than 64"),
        (jsonl([{"question": "x" * 1_000_001, "answer": 1}]), "longer than 1,000,000"),
        (gzip.compress(jsonl(ROWS).encode())[:-12], "damaged or incomplete"),
        (parquet(ROWS)[:-9], "damaged or incomplete"),
        (bytes(range(256)), "is not utf-8 text"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_refusals(read, content, message):
    with pytest.raises(GraftError, match=f"set.*{message}"):
        read(content)


def test_oversized_input_is_refused(read):
    with pytest.raises(GraftError, match="300 times its size"):
        read(gzip.compress(b"x" * (1 << 22)) * 500)
    with pytest.raises(GraftError, match="300 times its size"):
        read(gzip.compress(b"question,answer\n") + gzip.compress(b"Q,1\n" * (1 << 20)) * 50)
    with pytest.raises(GraftError, match="line 1 is longer than 64 MiB"):
        read(b'{"question": "' + b"x" * (65 << 20))
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * (40 << 20))
    with pytest.raises(GraftError, match="unpacks to 40 MiB"):
        read(file.getvalue())


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)])
def test_other_compressions(read, pack):
    for writer in "jsonl", "csv", "xlsx", "parquet":
        assert read(pack(encoded(WRITERS[writer](ROWS)))) == EXPECTED
    with pytest.raises(GraftError, match="damaged or incomplete"):
        read(pack(jsonl(ROWS).encode())[:-12])
    with pytest.raises(GraftError, match="300 times its size"):
        read(pack(b"x" * (1 << 20)) * 40)


def test_a_suffix_does_not_make_a_file_compressed(tmp_path):
    (tmp_path / "set.jsonl.gz").write_bytes(jsonl(ROWS).encode())
    assert len(load_problems(tmp_path / "set.jsonl.gz")) == 2


def test_rows_come_before_the_file_is_parsed_through(tmp_path):
    (tmp_path / "r.jsonl").write_text(jsonl(ROWS) + "{broken", encoding="utf-8")
    assert next(read_rows(tmp_path / "r.jsonl", is_header=DETECTED.is_header)) == ("line 1", ROWS[0])


def test_split_names_a_sheet_or_a_list(read):
    book = workbook(**{name: [["question", "answer"], [name, 1]] for name in ("train", "dev")})
    lists = json.dumps({name: [{"question": name, "answer": 1}] for name in ("train", "dev")})
    for content in book, lists:
        assert read(content, split="dev") == [("0", "dev", "1")]
        with pytest.raises(GraftError, match="--split with one of: train, dev"):
            read(content)
    with pytest.raises(GraftError, match="Leave out --split"):
        read(table(ROWS), split="dev")


def test_named_columns_find_their_header(read):
    content = "Blatt 1;Montag\nFrage;Lösung\nQ;1,5\n"
    assert read(content, question_column="Frage", gold_column="lösung") == [("0", "Q", "1.5")]


def test_saved_folders_need_no_torch(tmp_path):
    splits = {name: datasets.Dataset.from_list([row]) for name, row in zip(("train", "test"), ROWS, strict=True)}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "d")
    assert load_problems(tmp_path / "d", split="train") == load_problems(tmp_path / "d" / "train")
    assert load_problems(tmp_path / "d", split="train")[0].gold == "2.5"
    code = "import sys, graft; print(graft.load_problems(sys.argv[1])[0].gold, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "d"], text=True) == "0 False\n"
    with pytest.raises(GraftError, match="is a folder"):
        load_problems(tmp_path)
