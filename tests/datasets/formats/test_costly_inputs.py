"""Small files that once took minutes or gigabytes. `benchmarks.costly_inputs` measures them."""

import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from tests.datasets.files import messages, picture, read, workbook, zipped
from tests.datasets.formats.test_other_tools import A, tar_of


def test_a_tar_in_a_zip_is_unpacked_once(moco, tmp_path, monkeypatch):
    shard = tar_of(
        {f"{number}.{kind}": number if kind == "jpg" else A for number in range(9) for kind in ("jpg", "txt")}
    )
    (tmp_path / "a.zip").write_bytes(zipped({"shard.tar": shard}))
    opened = []
    real_open = zipfile.ZipFile.open
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *given: opened.append(given[1]) or real_open(*given))
    result = moco("import", "d", tmp_path / "a.zip")
    assert (result["captions_added"], len(opened)) == (9, 1)


@pytest.mark.parametrize("shape", ["text", "list", "image"])
def test_a_parquet_table_that_repeats_a_huge_cell_is_refused(load, tmp_path, shape):
    cell = pyarrow.array([picture() + bytes(10**6) if shape == "image" else "word " * 200_000])
    column = pyarrow.DictionaryArray.from_arrays([0] * 1000, cell)
    if shape == "list":
        column = pyarrow.ListArray.from_arrays([0, 1000], column)
    table = pyarrow.table({"file_name": ["a.jpg"] * len(column), "caption": column})
    pyarrow.parquet.write_table(table, tmp_path / "t", compression="zstd", store_schema=False)
    result = load({"a.jpg": 0, "t.parquet": (tmp_path / "t").read_bytes()})
    assert "repeats its values" in messages(result)


def test_a_workbook_cannot_share_a_text_longer_than_excel_allows(monkeypatch):
    monkeypatch.setattr("datasets.formats.xlsx._MAX_CELL_LENGTH", 10)
    _, context = read("t.xlsx", workbook(one=[["image", "caption"], ["a.jpg", A]]))
    assert "A cell has 25 characters" in context.problems[0].message
