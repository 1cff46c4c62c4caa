import pyarrow as pa
import pyarrow.parquet as pq

from graft.tables import writing


def test_types_are_those_of_all_the_rows_and_not_of_the_first_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH_ROWS", 1)
    rows = [
        {"wider": 1, "mixed": 1, "late": None, "long": 2**60 + 1, "nested": {"a": 1}, "small": 1, "outgrown": 1},
        {"wider": 0.5, "mixed": "x", "late": [1], "long": 0.5, "nested": {"b": "x"}, "small": 2, "outgrown": 300},
    ]
    like = pa.schema({"small": pa.int8(), "outgrown": pa.int8()})
    writing.write_table(tmp_path / "t.parquet", iter(rows), like=like)
    table = pq.read_table(tmp_path / "t.parquet")
    assert table.to_pydict() == {
        "wider": [1.0, 0.5],
        "mixed": ["1", "x"],
        "late": [None, [1]],
        "long": [str(2**60 + 1), "0.5"],
        "nested": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
        "small": [1, 2],
        "outgrown": [1, 300],
    }
    assert table.schema.types[-2:] == [pa.int8(), pa.int64()]
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]
