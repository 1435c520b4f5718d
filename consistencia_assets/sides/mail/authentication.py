"""What the receiving server found when it checked who sent a mail, by the header of RFC 8601."""

import re
from collections.abc import Sequence

# The sender chooses some of the text in these, such as an address.
_QUOTED_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\)', re.S)
_RESULT = re.compile(r"\s*(dmarc|dkim|spf|compauth)\s*(?:/\s*\d+\s*)?=\s*(\w+)")
_LONGEST_HEADER, _MOST_NESTED_COMMENTS = 10_000, 5


def failed_authentication(headers: Sequence[str]) -> bool:
    """`headers` are the mail's Authentication-Results, from the top. A mail that has none has not failed."""
    results = _of_the_receiving_server(headers)
    if "pass" in results.get("dmarc", ()):
        return False
    if "fail" in results.get("dmarc", set()) | results.get("compauth", set()):
        return True
    # Forwarding breaks SPF and a mailing list breaks DKIM, so either one that passes is enough.
    others = results.get("spf", set()) | results.get("dkim", set())
    return "fail" in others and "pass" not in others


def _of_the_receiving_server(headers: Sequence[str]) -> dict[str, set[str]]:
    """The results by method. A server adds its headers above those that came with the mail.

    Some servers add a header for each method. A sender can write the server's name too, so for each method only the
    highest header that has it counts.
    """
    results: dict[str, set[str]] = {}
    server = None
    for header in headers:
        text = header[:_LONGEST_HEADER].lower()
        for _ in range(_MOST_NESTED_COMMENTS):
            text = _QUOTED_OR_COMMENT.sub(" ", text)
        clauses = text.split(";")
        # Microsoft 365 leaves its name out.
        name = "" if "=" in clauses[0] else clauses[0].strip()
        if server not in (None, name):
            break
        server, found = name, [one for one in map(_RESULT.match, clauses) if one]
        for method in {one[1] for one in found}:
            results.setdefault(method, {one[2] for one in found if one[1] == method})
    return results
