"""Text that players could send, and that is hard to draw."""

AWKWARD = (
    "\ufe0f",
    "\u0301",
    "\u200d",
    "\u00ad",
    "\0",
    "a\0b",
    "\ud800",
    "\n",
    " ",
    "\u202eann",
    "\U0010ffff",
    "e" + "\u0301" * 31,
    "\ufdfd" * 32,
    "👩‍👩‍👧🇯🇵",
    "علي 12 Bob 赤",
    "{0} %s",
)
# Control codes, Latin, accents, Hebrew and Arabic, India, invisible codes, CJK, surrogates, emoji, and all.
_BLOCKS = (
    (0, 0x20),
    (0x20, 0x250),
    (0x300, 0x370),
    (0x590, 0x700),
    (0x900, 0xE80),
    (0x2000, 0x2070),
    (0x3000, 0xD800),
    (0xD800, 0xE000),
    (0xFE00, 0x10000),
    (0x1F1E6, 0x1FB00),
    (0, 0x110000),
)


def odd_text(rng, length_max):
    blocks = rng.sample(_BLOCKS, rng.randint(1, 3))
    return "".join(chr(rng.randrange(*rng.choice(blocks))) for _ in range(rng.randint(1, length_max)))
