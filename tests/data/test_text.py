import unicodedata

import pytest

from rltk.data import read_corpus
from rltk.errors import UserError
from rltk.text import read_text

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
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_common_encodings_give_the_same_text(tmp_path, text, encoding, newline):
    (tmp_path / "BOOK.TXT").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_corpus([tmp_path]) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_accents_may_come_late_in_a_long_text(tmp_path, encoding):
    text = "plain words\n" * 100_000 + FRENCH
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_corpus(tmp_path) == text


def test_accents_are_composed_and_an_encoding_can_be_given(tmp_path):
    (tmp_path / "a.txt").write_text(unicodedata.normalize("NFD", FRENCH))
    (tmp_path / "b.txt").write_bytes(FRENCH.encode("mac_roman"))
    assert read_corpus([tmp_path / "a.txt"]) == FRENCH
    assert read_corpus([tmp_path / "b.txt"], "mac_roman") == FRENCH
    for encoding in ("ascii", "klingon"):
        with pytest.raises(UserError, match=encoding):
            read_corpus([tmp_path / "b.txt"], encoding)


def test_a_byte_order_mark_outranks_the_given_encoding(tmp_path):
    for index, encoding in enumerate(["mac_roman", "utf-8-sig", "utf-16"]):
        (tmp_path / f"{index}.txt").write_bytes(FRENCH.encode(encoding))
    assert read_corpus(tmp_path, "mac_roman") == 3 * FRENCH


@pytest.mark.parametrize(
    ("data", "is_guessed"),
    [
        (b"", False),
        (b"1 +AGE- b +ZeVnLIqe- ~{<:Ky~}", False),
        (FRENCH.encode(), False),
        (FRENCH.encode("utf-16"), False),
        (FRENCH.encode("cp1252"), True),
        (b"abc\xff" + FRENCH.encode(), True),
    ],
    ids=["empty", "like utf-7", "utf-8", "utf-16", "cp1252", "damaged utf-8"],
)
@pytest.mark.parametrize("prose", [False, True])
def test_only_a_guess_draws_a_warning(tmp_path, capsys, data, is_guessed, prose):
    (tmp_path / "a.txt").write_bytes(data)
    read_text(tmp_path / "a.txt", 1000, prose=prose)
    assert (f"reading {tmp_path / 'a.txt'} as " in capsys.readouterr().err) == is_guessed


@pytest.mark.parametrize("data", [bytes(range(256)), b"abc" * 100 + b"\0", "éé".encode()[:-1]])
def test_binary_and_cut_files_are_refused(tmp_path, data):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(UserError, match="not a text file"):
        read_corpus(tmp_path)
