from PIL import Image

from rltk.data import load_classes, read_classes


def test_split_folders_are_merged_and_unlabelled_images_skipped(tmp_path, capsys):
    for name in ("Training_set/cat", "Training_set/dog", "val/cat", "test"):
        (tmp_path / name).mkdir(parents=True)
        Image.new("L", (4, 4)).save(tmp_path / name / "a.png")
    found = read_classes(tmp_path, 4)
    assert found.names == ["cat", "dog"] and sorted(found.labels) == [0, 0, 1]
    assert "no class in test" in capsys.readouterr().err


def test_a_folder_that_a_built_in_name_hides_is_pointed_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Shapes").mkdir()
    assert "box" in load_classes("Shapes", 4).names
    assert "--data=./Shapes" in capsys.readouterr().err
