"""Removes credentials from text, however another system or a library has encoded them."""

import base64
import re
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name
from urllib.parse import unquote

_MASK = "***"
# A shorter secret is redacted only as a whole word: "elastic" must not spoil "Elasticsearch".
_DISTINCTIVE = 8
# This much of a random token gives it away, even if the rest was cut off.
_TOKEN_PREFIX = 12

_WORD_START = r"(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
# Known by their place. This covers credentials that are no setting, such as Google's access tokens.
_BY_POSITION = re.compile(
    r"""(authorization\W{1,8}(?:basic|bearer|apikey)\ +|x-api-key[\\"']*[:=][\s\\"'\[]*)[\w+/=.~%-]+"""
    r"""|(://)[^/\s:@"']*:[^/\s]*(?=@)""",
    re.IGNORECASE,
)


def redact(text: str, *, passwords: Iterable[str] = (), tokens: Iterable[str] = ()) -> str:
    """A password is found whole. A token is random, so its beginning is enough."""
    patterns = {password: _pattern(password, len(password)) for password in passwords if password}
    patterns |= {token: _pattern(token, _TOKEN_PREFIX) for token in tokens if token}
    # The longest first, since one may contain another.
    for secret in sorted(patterns, key=len, reverse=True):
        text = re.sub(patterns[secret], _MASK, text, flags=re.IGNORECASE)
    return _BY_POSITION.sub(lambda found: (found[1] or found[2]) + _MASK, text)


def basic_token(username: str, password: str) -> str:
    """The value of a Basic header."""
    return base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()


def url_credentials(url: str) -> tuple[str, str] | None:
    """The user and the password in a URL, decoded. Not by urlsplit, which raises on a bracket in either."""
    found = re.match(r"[^/]*//([^:/]*)(?::([^/]*))?@", url)
    return (unquote(found[1]), unquote(found[2] or "")) if found else None


def api_key_secret(api_key: str) -> str:
    """An Elasticsearch API key is `id:secret` in base64. Empty if this one is not."""
    try:
        return base64.b64decode(api_key + "==").decode().partition(":")[2]
    except ValueError:
        return ""


def _pattern(secret: str, required: int) -> str:
    # Runs of white space are often joined or wrapped.
    parts = [
        f"(?:{'|'.join(spelling for char in sorted({*part, ' '}) for spelling in _spellings(char))}|\\s|\\+)+"
        if part.isspace()
        else f"(?:{'|'.join(_spellings(part))})"
        for part in re.findall(r"\s+|\S", secret)
    ]
    pattern = "".join(parts[:required]) + "".join(f"{part}?" for part in parts[required:])
    return pattern if len(secret) >= _DISTINCTIVE else f"{_WORD_START}{pattern}(?![a-z0-9])"


def _spellings(char: str) -> Iterator[str]:
    """Patterns for one character, escaped up to twice for a URL, JSON, Python's repr or HTML."""
    if char.isascii() and char.isalnum():
        yield char
        return
    code, utf8 = ord(char), char.encode(errors="surrogateescape")
    utf16 = char.encode("utf-16-be", "surrogatepass").hex()
    yield "".join(rf"(?:%(?:25)?|\\{{1,4}}x){byte:02x}" for byte in utf8)
    yield "".join(rf"\\{{1,4}}u{utf16[start : start + 4]}" for start in range(0, len(utf16), 4))
    name = "apos" if char == "'" else codepoint2name.get(code)
    yield f"&(?:amp;)?(?:#0*{code}|#x0*{code:x}{f'|{name}' if name else ''});"
    if char == "\t":
        yield r"\\{1,4}t"
    if not char.isascii():
        yield r"\\{0,3}" + re.escape(char.encode("unicode_escape").decode())
        # UTF-8 that was read as Latin-1, as headers are.
        yield re.escape(utf8.decode("latin-1"))
    if not char.isspace():
        yield r"\\{0,3}" + re.escape(char)
