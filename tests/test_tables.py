"""Reading and writing delimited text."""

import math

import numpy as np
import pytest

from rltk.errors import UserError
from rltk.tables import format_csv, read_table


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "step,mean_return\n1000,-0.5\n2000,1250.75\n",
        "\ufeffStep;Mean Return;\r\n1000;-0,5;\r\n;;\r\n2000;1250,75;\r\n",
        "step\tmean_return\r1e3\t\u22120.5\r2000.0\t1250.75",
        "  step   mean_return\n  1000   -0.5\n\n  2000   1250.75\n",
        "step mean_return\n1000 -0,5\n2000 1250,75\n",
        'step, mean_return\n"1,000", -.5\n"2,000", "1,250.75"\n',
        "step;mean_return\n1.000;-0,5\n2\u00a0000;1.250,75\n",
        "sep=;\nstep;mean_return\n1000;-0.5\n2000;1250.75\n",
        "My report,\n,\nstep,mean_return\n# a note\n1000,-0.5\n2000,1250.75\n",
        "```csv\nmean_return|step\n-0.5|1000\n1250.75|2000\n```\n",
    ],
)
def test_spellings_of_one_table_read_the_same(read, text):
    table = read(text)
    assert table.numbers(table.find_column("step")) == [1000, 2000]
    assert table.numbers(table.find_column("mean_return")) == [-0.5, 1250.75]
    assert table.find_column("loss") is None


@pytest.mark.parametrize("separator", [",", "\t", "   ", " | "])
def test_a_table_needs_no_header(read, separator):
    table = read(f"1.250{separator}200\n\n3.500{separator}400\n", "utf-16")
    assert table.header is None
    assert table.rows == [(1, ["1.250", "200"]), (3, ["3.500", "400"])]
    assert table.numbers(0) == [1.25, 3.5]


@pytest.mark.parametrize(
    ("separator", "value", "warnings"), [("\t", 7, 1), (" ", 7, 1), ("\t", 0.5, 0), (",", 7, 0)]
)
def test_a_point_that_may_separate_thousands_warns_once(read, capsys, separator, value, warnings):
    table = read(f"step,loss\n2.000,{value}\n4.000,{value}\n".replace(",", separator))
    assert table.numbers(0) == table.numbers(0) == [2, 4]
    assert (
        capsys.readouterr().err.count("line 2, column 1 (step): '2.000' is read as 2;") == warnings
    )


def test_one_column_and_no_rows(read):
    table = read("my value\n1\n2\n")
    assert (table.header, table.numbers(0)) == (["my value"], [1, 2])
    assert (read("a,b\n").header, read("a,b\n").rows) == (["a", "b"], [])
    assert (read("").header, read("").rows) == (None, [])


def test_missing_and_non_finite_cells(read):
    *values, last = read("a,b\n1,\n2\n3,N/A\n4,-inf\n5,NaN\n").numbers(1)
    assert values == [None, None, None, -math.inf] and math.isnan(last)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n\n3,about 4\n", r"line 4, column 2 \(b\): expected a number, found 'about 4'"),
        ("1,oops\n3,4\n", "line 1, column 2: expected a number"),
        ("a,b\n1,1_0\n", "expected a number"),
        ("a;b\n1;1,250\n", "line 2.*'1,250' could have decimals or thousands"),
        ("a;b\n1;1.250\n", "'1.250' could have decimals or thousands"),
        ("a,b\n1,2\n3,4,5\n", "line 3: found 3 cells, but line 1 has 2"),
        ("1 2 3\n4 5\n", "line 2: found 2 cells, but line 1 has 3"),
    ],
)
def test_errors_name_the_place(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text).numbers(1)


def test_a_repeated_column_name_is_refused(read):
    with pytest.raises(UserError, match="2 columns called loss"):
        read("loss,Loss\n1,2\n").find_column("loss")


def test_format_csv_keeps_numbers_and_defuses_formulas():
    rows = [["=1+1", -1.5, None], [' @a,"b"', np.float64(0.1) * 3, np.int64(-7)]]
    assert format_csv(["label", "-x", "n"], rows) == (
        'label,\'-x,n\n\'=1+1,-1.5,\n"\' @a,""b""",0.30000000000000004,-7\n'
    )
