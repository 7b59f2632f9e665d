"""Reading points from text and NumPy files."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rltk.data import read_points
from rltk.errors import UserError

VALUES = np.array([[1.5, -2], [3.25, 4000], [0, 1e-3]])


@pytest.fixture
def read(tmp_path):
    def read_text(text, *columns, **options):
        (tmp_path / "points.csv").write_text(text, "utf-8")
        return read_points(tmp_path / "points.csv", columns, **options)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1.5,-2\n3.25,4000\n0,0.001\n",
        "1.5,-2\n\n3.25,4000\n,\n0,1e-3",
        "\ufeffx;y\n1,5;-2\n3,25;4000\n0;0,001\n",
        "x,y\n1.5, -2\n3.25, 4000\n0, 0.001\n",
        ",0,1\n0,1.5,-2\n1,3.25,4000\n2,0,0.001\n",
        "1.5\t-2\n3.25\t4000\n0\t0.001\n",
        "# x y\n1.5e+00 -2.0e+00\n3.25e+00 4.0e+03\n0.0e+00 1.0e-03\n",
        "My data\n\nx|y\n1.5|-2\n3.25|4,000\n0|0.001\n",
    ],
)
def test_spellings_of_one_table_give_the_same_points(read, text):
    assert_array_equal(read(text).values, VALUES)


def test_columns_by_name_or_number(read):
    values, names = read("Label,Top Speed,y\ncat,1,2\ndog,3,4\n", "3", "top_speed")
    assert (values.tolist(), names) == ([[2, 1], [4, 3]], ["y", "Top Speed"])


def test_a_data_frames_row_and_column_numbers_are_pointed_out(read):
    notes = []
    assert read(",x\n0,1.5\n1,2.5\n", note=notes.append).values.tolist() == [[1.5], [2.5]]
    assert len(read("0,1\n1.5,2.5\n", note=notes.append).values) == 2
    assert "left out column 1" in notes[0] and "line 1 is read as a point" in notes[1]


@pytest.mark.parametrize(
    ("first", "columns", "is_doubted"),
    [
        ("2019,2020,2021", [], True),
        ("2021,2020,2019", [], True),
        ("0.1,0.2,0.3", [], True),
        ("400,450,620", [], True),
        ("country,2019,2020", ["2", "3"], True),
        ("2019,0,0", ["1"], True),
        ("2,7,1", [], False),
        ("0,0,0", [], False),
    ],
)
def test_a_first_row_that_may_be_a_header_draws_a_note(read, first, columns, is_doubted):
    notes = []
    assert len(read(f"{first}\n1,5,2\n3,4.5,0\n", *columns, note=notes.append).values) == 3
    assert ["line 1 is read as a point" in note for note in notes] == [True] * is_doubted


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("x,y\n1,2\n\n3,four\n", [], r"line 4, column 2 \(y\): expected a number, found 'four'"),
        ("1,2\n,4\n", [], "line 2, column 1: expected a finite number, found an empty cell"),
        ("1,2\n3,NaN\n", ["2"], "line 2, column 2: expected a finite number, found 'NaN'"),
        ("x,y\n", [], "no rows of numbers"),
        ("x,y\n1,2\n", ["z"], "no column 'z'; it has columns 1 to 2: x, y"),
    ],
)
def test_errors_in_text_name_the_place(read, text, columns, message):
    with pytest.raises(UserError, match=message):
        read(text, *columns)


def test_numpy_files(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(VALUES, ">f8"))
    np.savez_compressed(tmp_path / "one.npz", VALUES)
    np.savez(tmp_path / "two.npz", x=VALUES, y=np.arange(3))
    assert_array_equal(read_points(tmp_path / "a.npy").values, VALUES)
    assert_array_equal(read_points(tmp_path / "one.npz", ["2"]).values, VALUES[:, 1:])
    assert_array_equal(read_points(tmp_path / "two.npz", array="y").values, [[0], [1], [2]])
    with pytest.raises(UserError, match="holds x, y; name one --array"):
        read_points(tmp_path / "two.npz")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, {}]), "expected real numbers .* found object"),
        (np.zeros((2, 2, 2)), r"found float64 \[2, 2, 2\]"),
        (np.array([[1, 2], [np.inf, 3]]), "row 2, column 1: expected a finite number"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(UserError, match=message):
        read_points(tmp_path / "a.npy")


def test_absent_cut_and_huge_files_are_refused(tmp_path):
    path = tmp_path / "a.npy"
    with pytest.raises(UserError, match="cannot read"):
        read_points(path)
    for rows, message in [(5, "is damaged"), (10**12, "the limit is")]:
        with path.open("wb") as file:
            header = {"descr": "<f8", "fortran_order": False, "shape": (rows, 2)}
            np.lib.format.write_array_header_1_0(file, header)
        with pytest.raises(UserError, match=message):
            read_points(path)
