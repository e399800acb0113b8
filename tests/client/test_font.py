"""`Font` draws any script, and raises on no text."""

import os
import random
import subprocess
import sys

import pygame
import pytest

from truetick_client import Font
from truetick_client.app.text import font as font_module
from truetick_client.app.text import installed_fonts
from truetick_client.app.text.characters import characters_of
from truetick_client.app.text.runs import runs_of

from tests.client.odd_text import AWKWARD, odd_text


@pytest.fixture
def font():
    pygame.font.init()
    return Font(None, 28)


@pytest.fixture
def installed(needs, monkeypatch):
    """Skips unless this machine has a font for a language, such as "ja". In CI, that fails the test."""
    needs("fc-list")

    def check(language):
        if not subprocess.check_output(["fc-list", f":lang={language}"]):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs a font for {language}")
        # pygame gives fc-list one second, which an overloaded machine may not keep to.
        with monkeypatch.context() as patch:
            run = subprocess.run
            patch.setattr(subprocess, "run", lambda *args, timeout, **options: run(*args, **options))
            pygame.sysfont.Sysfonts.update(pygame.sysfont.initsysfonts_unix())
        installed_fonts._installed.cache_clear()
        installed_fonts.file_with.cache_clear()

    return check


def pixels(font, text):
    picture = font.render(text, True, "white")
    return picture.size, pygame.image.tobytes(picture, "RGBA")


def ink(font, text):
    """The pixels that are drawn, without the space round them."""
    picture = font.render(text, True, "white")
    return pygame.surfarray.array_alpha(picture.subsurface(picture.get_bounding_rect()))


@pytest.mark.parametrize("text", ["ann", "Zoë × 3", ""])
def test_latin_text_is_as_pygame_draws_it(font, text):
    assert pixels(font, text) == pixels(pygame.Font(None, 28), text)


@pytest.mark.slow
def test_latin_text_lists_no_fonts():
    program = (
        "import sys, pygame, truetick_client as c; pygame.font.init();"
        "c.TextBox(9); c.Font().render('Zo\\xeb', True, 'red');"
        "sys.exit(pygame.sysfont.is_init)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("language", "one", "other"), [("ja", "赤組", "青空"), ("ko", "민수", "지영"), ("ar", "علي", "عمر")]
)
def test_names_that_the_font_lacks_differ_from_each_other(font, installed, language, one, other):
    installed(language)
    assert pixels(font, f"a {one}") != pixels(font, f"a {other}")


@pytest.mark.parametrize(("language", "letter", "russian"), [("sr", "љ", "л"), ("kk", "Җ", "Ж")])
def test_a_letter_that_pygames_font_has_wrong_comes_from_another(font, installed, language, letter, russian):
    installed(language)
    assert ink(font, letter).tolist() != ink(font, russian).tolist()


def test_a_tall_letter_stands_on_the_same_line_as_the_rest(font, installed):
    installed("ja")

    def drop(text):
        """How much lower the text's last letter stands than its first."""
        picture = ink(font, text)
        return picture[-3:].any(axis=0).nonzero()[0].max() - picture[:5].any(axis=0).nonzero()[0].max()

    assert drop("口 ЙH") == drop("口 ИH")


def test_an_emoji_is_in_colour_and_as_high_as_the_line(font, installed):
    installed("und-zsye")
    picture = font.render("😀", True, "white")
    red, _, blue, _ = pygame.transform.average_color(picture, consider_alpha=True)
    assert red > 2 * blue
    assert picture.height == font.get_height()
    assert font.size("👩‍👩‍👧") == picture.size


def test_a_line_splits_into_the_characters_that_a_reader_sees():
    characters = ["e\u0301", "🇯🇵", "🇫🇷", "👩‍👩‍👧", "👍🏽", "🏳️‍⚧️", "1\ufe0f\u20e3", "น้ำ", "ｶﾞ", "a\u200d", "😀"]
    assert characters_of("".join(characters)) == characters


def test_arabic_letters_are_joined(font, installed):
    installed("ar")
    assert ink(font, "ببب").any(axis=1).all()
    assert not ink(font, "ب\u200cب\u200cب").any(axis=1).all()


def test_the_first_letter_of_a_hebrew_word_is_on_the_right(font, installed):
    installed("he")
    first, word = ink(font, "ל"), ink(font, "לי")  # The first letter is tall, and the other is short.
    assert word.shape[1] == first.shape[1]
    assert not word[: len(word) - len(first), 0].any()
    assert word[-len(first) :, 0].any()


@pytest.mark.parametrize(
    ("line", "from_the_left"),
    [
        ("ann: אב גד ok", ["ann: ", "גד", " ", "אב", " ok"]),
        ("אב cd ef!", ["!", "cd ef", " ", "אב"]),
        ("אב 1.5% גד", ["גד", " ", "1.5%", " ", "אב"]),
        ("ab 12 גד 34", ["ab 12 ", "34", " ", "גד"]),
        ("\u200eאב won", ["\u200e", "אב", " won"]),
        ("ab\u202ecd", ["ab\u202ecd"]),
    ],
)
def test_scripts_of_both_directions_share_a_line(line, from_the_left):
    assert ["".join(run.characters) for run in runs_of(line)] == from_the_left


def test_no_text_raises_and_size_is_that_of_the_picture(font):
    rng = random.Random(17)
    for text in [*AWKWARD, "W" * 70_000, "語" * 2000, *(odd_text(rng, 12) for _ in range(100))]:
        picture = font.render(text, rng.random() < 0.5, "white", rng.choice([None, "navy"]))
        assert picture.width == font.size(text)[0], ascii(text)
        assert font.get_height() <= picture.height <= 2 * font.get_height(), ascii(text)


def test_changing_a_picture_does_not_change_the_next(font):
    before = pixels(font, "да")
    font.render("да", True, "white").fill("red")
    assert pixels(font, "да") == before


def test_what_is_kept_is_bounded(font, monkeypatch):
    monkeypatch.setattr(font_module, "LINES_KEPT_MAX", 5)
    monkeypatch.setattr(font_module, "PIXELS_KEPT_MAX", 20_000)
    for length in range(60):
        font.size("я" * length)
        assert len(font._lines) <= 5
        assert sum(line.width * line.height for line in font._lines.values()) <= 20_000


def test_installed_fonts_outlive_a_restart_of_pygame_and_serve_every_size(font, installed):
    installed("ja")
    before = pixels(font, "赤")
    pygame.font.quit()
    pygame.font.init()
    assert Font(None, 56).size("赤")[0] > before[0][0]
    assert pixels(Font(None, 28), "赤") == before


def test_a_damaged_font_on_the_machine_is_passed_over(font, tmp_path, monkeypatch):
    (tmp_path / "bad.ttf").write_text("no font")
    files = [str(tmp_path / "bad.ttf"), str(tmp_path / "gone.ttf"), pygame.font.get_default_font()]
    monkeypatch.setattr(installed_fonts, "_files_of", lambda name, bold: files)
    assert installed_fonts.file_with.__wrapped__("я", bold=True, emoji=False) == files[-1]
