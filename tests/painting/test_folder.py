"""`paint --image` replaces only its own files."""

import pytest
from PIL import Image

from rltk.errors import UserError
from rltk.ownership import RECORD
from rltk.painting import PictureSettings, paint_file
from rltk.painting.picture import Studio
from rltk.settings import RunSettings
from tests.runs.toy import everything_in
from tests.stored.runs import STORED


def test_painting_keeps_the_users_files_and_its_own_work(tmp_path, monkeypatch):
    studio = Studio(STORED / "format-1/paint", refine=0)
    monkeypatch.setattr(studio, "close", lambda: None)
    monkeypatch.setattr("rltk.painting.run.Studio", lambda *_: studio)
    monkeypatch.setattr("rltk.painting.run._GIF_SIDE", 8)
    folder, image = tmp_path / "out", tmp_path / "red.png"
    Image.new("RGB", (8, 8), "red").save(image)
    folder.mkdir()

    def paint(strokes):
        picture = PictureSettings(image=str(image), strokes=strokes, refine=0)
        return paint_file(RunSettings(logdir=str(folder)), picture)

    def assert_refused(name):
        before = everything_in(folder)
        with pytest.raises(UserError, match=name):
            paint(2)
        assert everything_in(folder) == before
        (folder / name).unlink()

    (folder / "flags.cfg").write_text(f"--image={image}\n")
    assert_refused("flags.cfg")
    assert paint(2)["warnings"] == []
    # As in a released folder.
    (folder / RECORD).unlink()
    assert paint(3)["warnings"] == paint(4)["warnings"] == []
    (folder / "painting.svg").write_text("mine")
    assert_refused("painting.svg")

    def intrude(*arguments, paint=studio.paint):
        (folder / "painting.svg").write_text("mine")
        return paint(*arguments)

    monkeypatch.setattr(studio, "paint", intrude)
    assert "is in the way" in paint(2)["warnings"][0]
    assert (folder / "painting.svg").read_text() == "mine"
    assert (folder / "painting/painting.svg").read_text().count("<svg") == 1
