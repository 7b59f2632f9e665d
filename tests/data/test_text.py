import unicodedata

import pytest

from rltk.data import read_corpus
from rltk.errors import UserError

FRENCH = "Le garçon a déjà mangé près de la fenêtre.\n\nIl était là, à côté du château.\n" * 3
POLISH = "Litwo! Ojczyzno moja! ty jesteś jak zdrowie. Ile cię trzeba cenić, ten tylko się dowie,\n"
POLISH += "kto cię stracił. Dziś piękność twą w całej ozdobie widzę i opisuję, bo tęsknię.\n"
RUSSIAN = "Мороз и солнце; день чудесный! Ещё ты дремлешь, друг прелестный.\n" * 5
JAPANESE = "吾輩は猫である。名前はまだ無い。どこで生れたかとんと見当がつかぬ。\n" * 5


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((FRENCH, x) for x in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")),
        (POLISH, "cp1250"),
        (RUSSIAN, "cp1251"),
        (JAPANESE, "shift_jis"),
        (JAPANESE, "iso2022_jp"),
        pytest.param("plain words\n" * 100_000 + FRENCH, "cp1252", id="late accents"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_common_encodings_give_the_same_text(tmp_path, text, encoding, newline):
    (tmp_path / "BOOK.TXT").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_corpus([tmp_path]) == text


def test_accents_are_composed_and_an_encoding_can_be_given(tmp_path):
    (tmp_path / "a.txt").write_text(unicodedata.normalize("NFD", FRENCH))
    (tmp_path / "b.txt").write_bytes(FRENCH.encode("mac_roman"))
    assert read_corpus([tmp_path / "a.txt"]) == FRENCH
    assert read_corpus([tmp_path / "b.txt"], "mac_roman") == FRENCH
    for encoding in ("ascii", "klingon"):
        with pytest.raises(UserError, match=encoding):
            read_corpus([tmp_path / "b.txt"], encoding)


def test_a_stray_byte_in_utf8_is_located(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"abc\xff" + FRENCH.encode())
    with pytest.raises(UserError, match="damaged at byte 3"):
        read_corpus([tmp_path])
