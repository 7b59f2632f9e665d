import io
import zipfile

import numpy as np
import pytest

from rltk.data import read_transitions, write_transitions
from rltk.errors import UserError

COLUMNS = {
    "observation": np.arange(6.0).reshape(3, 2),
    "action": np.array([0, 2, 1]),
    "reward": np.array([0.5, 0, -1]),
    "next_observation": np.arange(2.0, 8).reshape(3, 2),
    "terminated": np.array([False, False, True]),
    "q_values": np.ones((3, 2, 3)),
}
EXPECTED = COLUMNS | {"truncated": np.zeros(3, bool)}


def saved(path, save=np.savez, **changes):
    with path.open("wb") as file:
        save(file, **{name: x for name, x in (COLUMNS | changes).items() if x is not None})
    return path


def test_what_is_written_is_read_back_by_us_and_by_numpy(tmp_path):
    write_transitions(tmp_path / "t.npz", COLUMNS)
    np.testing.assert_equal(read_transitions(tmp_path / "t.npz", required=["q_values"]), EXPECTED)
    with np.load(tmp_path / "t.npz") as archive:
        np.testing.assert_equal(dict(archive), EXPECTED | {"format": 1})
    with pytest.raises(UserError, match="column reward has 2 rows"):
        write_transitions(tmp_path / "bad.npz", COLUMNS | {"reward": [1, 2]})


def test_other_spellings_give_the_same_columns(tmp_path):
    path = saved(
        tmp_path / "LOG.NPZ",
        np.savez_compressed,
        observation=np.asfortranarray(COLUMNS["observation"], ">f4"),
        action=np.float32([[0], [2], [1]]),
        reward=COLUMNS["reward"].astype(np.float16)[:, None],
        terminated=np.array([0.0, 0, 1]),
    )
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "again.zip", "w") as again:
        again.writestr("__MACOSX/log/._reward.npy", b"\0\5")
        again.writestr("log/README.txt", "notes")
        for name in source.namelist():
            again.writestr(f"log/{name}", source.read(name))
    for file in (path, tmp_path / "again.zip"):
        columns = read_transitions(file, actions=range(3))
        np.testing.assert_equal(columns, EXPECTED)
        assert (columns["action"].dtype, columns["terminated"].dtype) == (np.int64, bool)
        assert columns["reward"].shape == (3,) and columns["observation"].dtype.isnative


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"reward": None}, "column reward is missing"),
        ({"observation": None}, "column observation is missing"),
        ({"observation_hand": np.ones(3)}, "column next_observation_hand is missing"),
        ({"action_mask": np.ones((3, 3))}, "column next_action_mask is missing"),
        ({"q_values": None}, "column q_values is missing"),
        ({"observation": np.ones((4, 2))}, "column observation has 4 rows"),
        ({"next_observation": np.ones((3, 3))}, "column next_observation has shape"),
        ({"reward": np.ones((3, 2))}, r"column reward must have shape \[N\]"),
        ({"gamma": 0.9}, "column gamma is one number"),
        ({"reward": [0, np.nan, 0]}, "column reward, row 1: expected a finite number, found nan"),
        ({"q_values": np.full((3, 2), np.inf)}, "column q_values, row 0"),
        ({"action": [0, 1, 3]}, "column action, row 2: expected one of 0 to 2, found 3"),
        ({"action": [-1, 1, 2]}, "column action, row 0"),
        ({"action": [0, 1.5, 2]}, "column action, row 1"),
        ({"terminated": [0, 0.99, 1]}, "column terminated, row 1: expected 0 or 1"),
        ({"action": np.array([{}, 1, 2])}, "column action must hold real numbers, not object"),
        ({name: x[:1] for name, x in COLUMNS.items()}, "1 rows, and at least 2"),
        ({"format": 2}, "its format is 2"),
    ],
)
def test_a_fault_is_refused_by_its_column(tmp_path, changes, words):
    path = saved(tmp_path / "t.npz", **changes)
    with pytest.raises(UserError, match=rf"t\.npz: .*{words}"):
        read_transitions(path, required=["q_values"], min_rows=2, actions=range(3))


def test_an_oversize_file_is_refused_by_its_headers_and_a_damaged_one_plainly(tmp_path):
    path, header = saved(tmp_path / "t.npz"), io.BytesIO()
    whole = path.read_bytes()
    layout = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 2)}
    np.lib.format.write_array_header_1_0(header, layout)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("frames.npy", header.getvalue())
    with pytest.raises(UserError, match="in column frames; the limit"):
        read_transitions(path)
    flipped = whole.replace(np.float64(0.5).tobytes(), np.float64(0.25).tobytes())
    for content in (whole[:-50], flipped, b"", b"observation,action\n"):
        path.write_bytes(content)
        with pytest.raises(UserError, match="is damaged, or is not"):
            read_transitions(path)
    with pytest.raises(UserError, match="cannot read"):
        read_transitions(tmp_path / "absent.npz")
