"""How much text an extract keeps. This module must stay quick to import."""

MAX_TEXT_CHARS = 10_000
MAX_VALUE_CHARS = 1000
