"""Finds a name, an address or a code in what a player has typed, or pasted from a friend's message."""

import re
import unicodedata

from truetick.errors import TruetickError
from truetick.names import NAME_CHARACTERS_MAX
from truetick.protocol.lobby import tidy_code
from truetick_client.transport.address import websocket_url

_JOINERS = "\u200c\u200d"  # Invisible, but Persian, Indic scripts and emoji need them.
_AROUND_A_WORD = " \"'`*<>(),.;!?‘’“”„«»「」"  # noqa: RUF001
_IDEOGRAPHIC_FULL_STOP = "\u3002"

# A number pad types a comma in many countries, and a colon is a semicolon without Shift.
_IPV4 = re.compile(
    r"""(?<![\w.-]) ([0-9]{1,3}) \ ?[.,]\ ? ([0-9]{1,3}) \ ?[.,]\ ? ([0-9]{1,3}) \ ?[.,]\ ? ([0-9]{1,3})
    (?: (?:\ ?[:;.]\ ? | ,?\ (?:on\ )?port:?\ | \ ) (?P<port>[0-9]+) )? (?![\w-] | [.:]\w)""",
    re.VERBOSE | re.IGNORECASE,
)
_URL = re.compile(r"\b(wss?|https?):/\S+", re.IGNORECASE)
_GAP_BEFORE_PORT = re.compile(r"(?: ?[:;] | ?;| :|,? (?:on )?port:? | )([0-9]{2,5})$", re.IGNORECASE)
_HOST = re.compile(r"([\w-]+\.)*[\w-]+(:[0-9]+)?(/\S*)?|\[[0-9a-fA-F:]+\](:[0-9]+)?|[0-9a-fA-F:]+")

# The Cyrillic letters that look like ours. Somebody with a Russian keyboard may well type those.
_LOOK_ALIKES = str.maketrans("АВСЕНКМРТХУ", "ABCEHKMPTXY")  # noqa: RUF001
# The likeliest first: six characters with a digit among them, after the word "code", or in capitals.
_CODES_IN_A_SENTENCE = (
    re.compile(r"\b(?=[\w-]*[0-9])([a-z0-9]{3}-?[a-z0-9]{3})\b", re.IGNORECASE),
    re.compile(r"\bcode(?: is)?\W+([a-z0-9]{3}[ -]?[a-z0-9]{3})\b", re.IGNORECASE),
    re.compile(r"\b([A-Z0-9]{3}[ -]?[A-Z0-9]{3})\b"),
)


def name_in(typed: str) -> str:
    """Return a name that any server accepts. A pasted one may have odd spaces and invisible marks."""
    spaced = " ".join(unicodedata.normalize("NFC", typed).split())
    kept = [character for character in spaced if character.isprintable() or character in _JOINERS]
    return "".join(kept)[:NAME_CHARACTERS_MAX].strip()


def address_in(typed: str) -> str | None:
    """Return an address that `play` takes, or None if there is none."""
    text = _plain(typed).replace(_IDEOGRAPHIC_FULL_STOP, ".")
    if url := _URL.search(text):
        address: str | None = url[0].rstrip(_AROUND_A_WORD)
    elif numbers := _IPV4.search(text):
        address = _ipv4_address(numbers, text)
    else:
        address = _named_address(text)
    if address is None:
        return None
    try:
        websocket_url(address)
    except TruetickError:
        return None
    return address


def _ipv4_address(match: re.Match[str], text: str) -> str | None:
    # Routers show 192.168.001.010, which the system would read as octal.
    numbers = [int(digits) for digits in match.groups()[:4]]
    if max(numbers) > 255:
        return None
    address = ".".join(map(str, numbers))
    if match["port"]:
        address += f":{match['port']}"
    # A path is kept, but not the /24 with which a system lists its own address.
    path = re.match(r"/[a-zA-Z]\S*", text[match.end() :])
    if path:
        address += path[0].rstrip(_AROUND_A_WORD)
    return address


def _named_address(text: str) -> str | None:
    """The only word, or of several the first that has a dot or a colon inside it."""
    text = _GAP_BEFORE_PORT.sub(r":\1", text.strip(_AROUND_A_WORD))
    words = [word.strip(_AROUND_A_WORD) for word in text.split()]
    if len(words) > 1:
        words = [word for word in words if re.search(r"\w[.:]+\w", word)]
    for word in words:
        # The system would take 192.168.1 for 192.168.0.1, but the player has left a number out.
        is_part_of_ipv4 = re.fullmatch(r"[0-9]+(\.[0-9]+)+(:.*)?", word)
        if _HOST.fullmatch(word) and not is_part_of_ipv4:
            return word
    return None


def code_in(typed: str) -> str:
    """Return the likeliest code, which is empty if nothing was typed. The server says whether it is one."""
    text = _plain(typed).strip(_AROUND_A_WORD + "#[]")
    for pattern in _CODES_IN_A_SENTENCE:
        if found := pattern.search(text):
            text = found[1]
            break
    return tidy_code(text).translate(_LOOK_ALIKES)


def _plain(typed: str) -> str:
    """Without the wide characters of an input method, or the invisible marks that come with pasting."""
    text = unicodedata.normalize("NFKC", typed)
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return " ".join(visible.split())
