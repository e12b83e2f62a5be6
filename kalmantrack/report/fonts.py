"""Fonts for a figure's text. matplotlib's own lacks Chinese, Japanese and other scripts, and draws boxes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import groupby
from typing import NamedTuple

from matplotlib import font_manager
from matplotlib.ft2font import FaceFlags, FT2Font

DEFAULT_FAMILY = "DejaVu Sans"
PLACEHOLDER = "…"


class FontSelection(NamedTuple):
    families: list[str]  # in the order in which they are searched for a glyph
    missing_characters: frozenset[str]  # that none of them has

    @property
    def lacks_letters(self) -> bool:
        return any(map(str.isalnum, self.missing_characters))

    def replace_missing(self, text: str) -> str:
        """Return `text` with a placeholder for each run of missing letters, and without missing symbols."""
        pieces = []
        for is_missing, characters in groupby(text, self.missing_characters.__contains__):
            run = "".join(characters)
            if not is_missing:
                pieces.append(run)
            elif any(map(str.isalnum, run)):
                pieces.append(PLACEHOLDER)
        return "".join(pieces).strip()


class InstalledFont(NamedTuple):
    path: str
    font: FT2Font


def select_fonts(text: str) -> FontSelection:
    """Return the default font, and the fewest installed ones that supply the other characters of `text`."""
    families = [DEFAULT_FAMILY]
    missing = _find_missing(font_manager.get_font(font_manager.findfont(DEFAULT_FAMILY)), frozenset(text))
    while missing and _load_installed_fonts():
        best = min(_load_installed_fonts(), key=lambda installed: len(_find_missing(installed.font, missing)))
        still_missing = _find_missing(best.font, missing)
        if still_missing == missing:
            break
        families.append(_register_font(best))
        missing = still_missing
    return FontSelection(families, missing)


@contextmanager
def suppress_font_warnings() -> Iterator[None]:
    """Keep matplotlib from logging that a fallback font has no bold weight."""
    logger = logging.getLogger(font_manager.__name__)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _find_missing(font: FT2Font, characters: frozenset[str]) -> frozenset[str]:
    return frozenset(character for character in characters if not font.get_char_index(ord(character)))


@cache
def _load_installed_fonts() -> list[InstalledFont]:
    """Return the usable fonts, sans-serif first. matplotlib's cached list lacks any installed since."""
    fonts = []
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # unreadable
            font = FT2Font(path)
            # Colour emoji have no outlines, and a "last resort" font has a box for every character.
            is_last_resort = "lastresort" in font.family_name.lower().replace(" ", "")
            if font.scalable and FaceFlags.COLOR not in font.face_flags and not is_last_resort:
                fonts.append(InstalledFont(path, font))
    return sorted(fonts, key=lambda installed: "serif" in installed.font.family_name.lower())


@cache
def _register_font(installed: InstalledFont) -> str:
    """Make the font known to matplotlib, and return its family name."""
    font_manager.fontManager.addfont(installed.path)
    return font_manager.ttfFontProperty(installed.font).name
