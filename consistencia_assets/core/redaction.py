"""Removes credentials from text, however another system or a library has encoded them."""

import base64
import re
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name
from urllib.parse import unquote

_MASK = "***"
# A secret that is shorter than this is redacted only as a complete word, so that the password "elastic" does not spoil
# "Elasticsearch".
_DISTINCTIVE_LENGTH = 8
# This many characters of a random token give it away, even if the rest was cut off.
_TOKEN_PREFIX_LENGTH = 12

# Matches where a word starts, which may be just after an escape such as %20 or \n.
_WORD_START = r"(?:(?<![a-z0-9])|(?<=%[0-9a-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9a-f]{4}))"
# Matches credentials by where they are: in an Authorization or X-API-Key header, or before the @ of a URL. This covers
# those that are in no setting, such as Google's access tokens.
_BY_POSITION = re.compile(
    r"""(authorization\W{1,8}(?:basic|bearer|apikey)\ +|x-api-key[\\"']*[:=][\s\\"'\[]*)[\w+/=.~%-]+"""
    r"""|(://)[^/\s:@"']*:[^/\s]*(?=@)""",
    re.IGNORECASE,
)


def redact(text: str, *, passwords: Iterable[str] = (), tokens: Iterable[str] = ()) -> str:
    """The text with `***` in place of each secret. A password must appear in full, but a token's start is enough."""
    patterns = {password: _pattern(password, len(password)) for password in passwords if password}
    patterns |= {token: _pattern(token, _TOKEN_PREFIX_LENGTH) for token in tokens if token}
    # The longest secret goes first, since one secret may contain another.
    for secret in sorted(patterns, key=len, reverse=True):
        text = re.sub(patterns[secret], _MASK, text, flags=re.IGNORECASE)
    return _BY_POSITION.sub(lambda found: (found[1] or found[2]) + _MASK, text)


def basic_token(username: str, password: str) -> str:
    """The token that follows `Basic` in an Authorization header."""
    return base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()


def url_credentials(url: str) -> tuple[str, str] | None:
    """The user and the password in a URL, decoded, or None if it has no user.

    This does not use urlsplit, which raises an error if either has a bracket.
    """
    found = re.match(r"[^/]*//([^:/]*)(?::([^/]*))?@", url)
    return (unquote(found[1]), unquote(found[2] or "")) if found else None


def api_key_secret(api_key: str) -> str:
    """The secret in an Elasticsearch API key, which is `id:secret` in base64. Empty if the key has another form."""
    try:
        # The key may have lost its padding, and the decoder ignores any that is too much.
        return base64.b64decode(api_key + "==").decode().partition(":")[2]
    except ValueError:
        return ""


def _pattern(secret: str, required: int) -> str:
    """A regular expression for the secret in any encoding. Only its first `required` characters must be there."""
    parts = [_part_pattern(part) for part in re.findall(r"\s+|\S", secret)]
    pattern = "".join(parts[:required]) + "".join(f"{part}?" for part in parts[required:])
    return pattern if len(secret) >= _DISTINCTIVE_LENGTH else f"{_WORD_START}{pattern}(?![a-z0-9])"


def _part_pattern(part: str) -> str:
    """The pattern for one character of a secret, or for a run of white space in it."""
    if not part.isspace():
        return f"(?:{'|'.join(_encodings(part))})"
    # White space is often collapsed or wrapped, so any amount of it matches. A URL may have a plus sign for it.
    encodings = [encoding for char in sorted({*part, " "}) for encoding in _encodings(char)]
    return f"(?:{'|'.join(encodings)}|\\s|\\+)+"


def _encodings(char: str) -> Iterator[str]:
    """Patterns for one character: plain, or escaped up to twice for a URL, JSON, Python's repr or HTML."""
    if char.isascii() and char.isalnum():
        yield char
        return
    code, utf8 = ord(char), char.encode(errors="surrogateescape")
    utf16 = char.encode("utf-16-be", "surrogatepass").hex()
    # The next three patterns are for bytes (%2F, %252F, \x2f), for JSON (\u002f), and for HTML (&#47;, &amp;#47;).
    yield "".join(rf"(?:%(?:25)?|\\{{1,4}}x){byte:02x}" for byte in utf8)
    yield "".join(rf"\\{{1,4}}u{utf16[start : start + 4]}" for start in range(0, len(utf16), 4))
    name = "apos" if char == "'" else codepoint2name.get(code)
    yield f"&(?:amp;)?(?:#0*{code}|#x0*{code:x}{f'|{name}' if name else ''});"
    if char == "\t":
        yield r"\\{1,4}t"
    if not char.isascii():
        yield r"\\{0,3}" + re.escape(char.encode("unicode_escape").decode())
        # This matches UTF-8 that was read as Latin-1, as HTTP headers are.
        yield re.escape(utf8.decode("latin-1"))
    if not char.isspace():
        yield r"\\{0,3}" + re.escape(char)
