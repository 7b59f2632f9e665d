import numpy as np
from PIL import Image

from rltk import data
from tests.stored.runs import STORED


def test_every_reader_takes_a_path_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        (tmp_path / name).mkdir()
        Image.new("L", (3, 2), 9).save(f"{name}/0.png")
    (tmp_path / "a/x.txt").write_text("1\n2\n")
    assert data.read_picture("a/0.png").shape == (2, 3, 3)
    assert data.read_images(".", 2).shape == data.read_classes(".", 2).images.shape == (2, 2, 2, 1)
    assert data.read_corpus("a/x.txt") == data.read_corpus(["a"]) == "1\n2\n"
    assert data.read_points("a/x.txt").values.tolist() == [[1], [2]]
    columns = data.read_transitions(str(STORED / "transitions-1.npz"))
    data.write_transitions("copy.npz", columns)
    np.testing.assert_equal(data.read_transitions("copy.npz"), columns)
