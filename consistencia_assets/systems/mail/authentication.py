"""Whether the receiving server found a mail's sender to be forged, by its Authentication-Results headers (RFC 8601)."""

import re
from collections.abc import Mapping, Sequence

# Quoted text and comments are removed first, because the sender chooses some of the text in them, such as an address.
_ESCAPED = re.compile(r"\\.", re.S)
_QUOTED_OR_COMMENT = re.compile(r'"[^"]*"|\([^()]*\)')
# A clause such as `dkim=pass` or `dkim/1=pass`. The groups are the method and its result. `compauth` is Microsoft 365's
# own overall result.
_RESULT = re.compile(r"\s*(dmarc|dkim|spf|compauth)\s*(?:/\s*\d+\s*)?=\s*(\w+)")
_LONGEST_HEADER, _MOST_HEADERS, _MOST_NESTED_COMMENTS = 10_000, 10, 5


def failed_authentication(headers: Sequence[str]) -> bool:
    """Whether the headers show that the mail failed. A mail that has none has not failed.

    `headers` are the mail's Authentication-Results, from the top. A server adds its headers above those that came with
    the mail, and some servers add one for each method. A sender can write the server's name too, so a lower header can
    make a mail fail, but never makes up for a failure above it.
    """
    results: dict[str, set[str]] = {}
    server = None
    for header in headers[:_MOST_HEADERS]:
        text = _ESCAPED.sub(" ", header[:_LONGEST_HEADER].lower())
        for _ in range(_MOST_NESTED_COMMENTS):
            text = _QUOTED_OR_COMMENT.sub(" ", text)
        clauses = text.split(";")
        # The first clause names the server, except that Microsoft 365 leaves its name out.
        name = "" if "=" in clauses[0] else clauses[0].strip()
        # Only the server of the top header counts, so the first header of another server ends the search.
        if server not in (None, name):
            break
        server, found = name, [match for match in map(_RESULT.match, clauses) if match]
        for method in {match[1] for match in found}:
            results.setdefault(method, {match[2] for match in found if match[1] == method})
        # A long address could push a failure past the part that is read.
        if len(header) > _LONGEST_HEADER or _is_a_failure(results):
            return True
        if "pass" in results.get("dmarc", ()):
            break
    return False


def _is_a_failure(results: Mapping[str, set[str]]) -> bool:
    """Judges the results that were found for each method. DMARC decides if it has a verdict."""
    dmarc = results.get("dmarc", set())
    if dmarc & {"pass", "fail"}:
        return "fail" in dmarc
    # Forwarding breaks SPF and a mailing list breaks DKIM, so either one that passes is enough.
    others = results.get("spf", set()) | results.get("dkim", set())
    return "fail" in results.get("compauth", ()) or ("fail" in others and "pass" not in others)
