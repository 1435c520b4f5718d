"""Reads a reply by the paths that the user declared: its rows, its total, and where the next page is."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.api.client import Reply
from consistencia_assets.systems.api.declaration import Endpoint
from consistencia_assets.systems.api.listing import Member
from consistencia_assets.systems.exact_json import plain_text

if TYPE_CHECKING:
    import httpx

# What `follow` gives for a path that the reply does not have, as opposed to one that leads to null.
NOTHING: Any = object()
# The names of members and headers by which APIs usually say that another page follows, that none does, and how many
# rows there are. The last is the name of a query parameter that gives a page's position.
_SAYS_MORE = re.compile(
    r"(?i)(?:.*[^a-z])?(?:has[_-]?)?(?:next|more|continuation)"
    r"(?:[_-]?(?:page|link|ur[il]|cursor|token|marker|offset|records|results|items|data))*"
)
_SAYS_LAST = re.compile(r"(?i)done|(?:is_?)?last(?:_?page)?")
_SAYS_TOTAL = re.compile(r"(?i)(?:x-|hydra:)?total(?:[_-]?(?:count|size|items|results|records|elements|entries))?")
_POSITION = re.compile(r"(?i)\$?(?:p|page(?:[_\[]?(?:num(?:ber)?|no|offset)]?)?|offset|skip|start(?:_?(?:at|index))?)")


def follow(value: Any, path: str | None) -> Any:
    """What the path leads to in parsed JSON, or NOTHING. A member's own name may have dots, as @odata.nextLink has."""
    if not path:
        return value
    steps = path.split(".")
    for taken in range(len(steps), 0, -1):
        if isinstance(value, dict) and (name := ".".join(steps[:taken])) in value:
            # A parent that is null, as `paging` may be on a last page, makes all below it null.
            return None if value[name] is None else follow(value[name], ".".join(steps[taken:]))
    return NOTHING


def column_of(row: Mapping[str, Any], name: str) -> Any:
    """The row's value in the column of that name, in any letter case. None if it has no such column."""
    if name in row:
        return row[name]
    return next((value for own, value in row.items() if own.casefold() == name.casefold()), None)


def segment(text: str) -> str:
    """Escapes the text for one segment of a URL's path, or for its query, so that it stays one value."""
    return quote(text, safe="").replace(".", "%2E")


def link_from(reply: Reply, link: object) -> httpx.URL | None:
    """The URL that a link in the reply leads to, or None if the link is empty."""
    import httpx

    try:
        return reply.response.url.join(link) if link else None  # type: ignore[arg-type]
    except (httpx.InvalidURL, TypeError, ValueError):
        raise reply.failure("The next link is not a URL") from None


def rows_of(reply: Reply, path: str | None, option: str) -> list[Member]:
    """The list of objects that the path leads to. `option` is the name under which the user declared the path."""
    rows = follow(reply.body, path)
    if isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return rows
    if not path:
        raise reply.failure(
            f"The reply is not a list of objects. Say where its rows are, with `{option}`{members_of(reply)}"
        )
    found = "nothing" if rows is NOTHING else "no list of objects"
    raise reply.failure(f"`{option}: {path}` finds {found} in the reply{members_of(reply)}")


def members_of(reply: Reply) -> str:
    """For the end of a message: the names at the top of the reply, which only the terminal shows."""
    return foreign(f". The reply has {', '.join(list(reply.body)[:12])}", "") if isinstance(reply.body, dict) else ""


def total_of(reply: Reply, endpoint: Endpoint) -> int | None:
    """The number of rows that the reply says the collection has, or None if it does not say."""
    stated = follow(reply.body, endpoint.total) if endpoint.total else None
    if endpoint.total_header:
        # Content-Range has the total after a slash, or a star there if it is not known.
        stated = reply.response.headers.get(endpoint.total_header, "").rpartition("/")[2].strip("* ") or None
    if stated is None or stated is NOTHING:
        return None
    if not re.fullmatch(r"\d{1,18}", text := plain_text(stated)):
        raise reply.failure("The total is not a whole number. Check `total`")
    return int(text)


def next_page_of(reply: Reply, url: httpx.URL, endpoint: Endpoint, rows: list[Member]) -> httpx.URL | None:
    """The URL of the page after the one that was asked for at `url`, or None if there is none."""
    if endpoint.next:
        link = follow(reply.body, endpoint.next)
        return None if link is NOTHING else link_from(reply, link)
    if endpoint.cursor and endpoint.cursor_parameter:
        cursor = follow(reply.body, endpoint.cursor)
        is_last = cursor is NOTHING or cursor is None or cursor is False or cursor == ""
        return None if is_last else url.copy_set_param(endpoint.cursor_parameter, plain_text(cursor))
    if not is_paged_blindly(endpoint):
        return link_from(reply, next_in_the_link_header(reply))
    if not rows:
        return None
    if name := endpoint.page_parameter:
        return url.copy_set_param(name, int(url.params[name]) + 1)
    if name := endpoint.offset_parameter:
        # The API may give fewer rows than were asked for, so the offset goes by those that came. The next page starts
        # with this one's last row again, which shows that no row was skipped.
        return url.copy_set_param(name, int(url.params.get(name, 0)) + max(1, len(rows) - 1))
    if (last := column_of(rows[-1], str(endpoint.cursor_column))) is None:
        raise reply.failure(f"`cursor_column: {endpoint.cursor_column}` finds nothing in the last row of a page")
    return url.copy_set_param(str(endpoint.cursor_parameter), plain_text(last))


def is_paged_blindly(endpoint: Endpoint) -> bool:
    """Whether we work each next page out ourselves, so that only an empty one shows the end."""
    return bool(endpoint.page_parameter or endpoint.offset_parameter or endpoint.cursor_column)


def has_a_position(link: httpx.URL) -> bool:
    """Whether the link names its page by a number or an offset, and not by a cursor."""
    in_the_query = any(_POSITION.fullmatch(name) and value.isdigit() for name, value in link.params.items())
    return in_the_query or bool(re.search(r"(?i)/pages?/\d+/?$", link.path))


def next_in_the_link_header(reply: Reply) -> str | None:
    """The header's link with the relation `next`. httpx's own parser misses several forms that RFC 8288 allows."""
    for link, parameters in re.findall(r'<([^>]*)>((?:"[^"]*"|[^<"])*)', reply.response.headers.get("Link", "")):
        relations = re.search(r'(?i);\s*rel\s*=\s*("[^"]*"|[^\s;,]+)', parameters)
        if relations and "next" in relations[1].strip("\"'").lower().split():
            return str(link).strip()
    return None


def require_no_errors(reply: Reply) -> None:
    """Raises if the reply reports an error beside its rows, as some APIs do with the status 200."""
    for name in ("errors", "error") if isinstance(reply.body, dict) else ():
        if _has_content(reply.body.get(name)):
            raise reply.failure(f"The reply has `{name}`, so its rows may be incomplete", transient=True)


def signs_of_more(reply: Reply, only_rows: int | None, *, links_count: bool) -> Iterator[str]:
    """Yields each header, and the path of each member outside the rows, that seems to say that another page follows.

    `only_rows` is the number of rows if this is the only page. Without `links_count`, only a plain yes is a sign, since
    an API may link onward from the empty page after its last.
    """

    def says_more(name: str, value: Any) -> bool:
        if _SAYS_LAST.fullmatch(name):
            return value is False
        if _SAYS_TOTAL.fullmatch(name):
            return only_rows is not None and str(value).isdecimal() and int(value) > only_rows
        is_filled = _has_content(value) and not isinstance(value, list) if links_count else value is True
        return bool(_SAYS_MORE.fullmatch(name)) and is_filled

    def within(value: Any, steps: tuple[str, ...]) -> Iterator[str]:
        for name, member in value.items() if isinstance(value, dict) and len(steps) < 4 else ():
            if says_more(name, member):
                yield ".".join((*steps, name))
            yield from within(member, (*steps, name))

    response = reply.response
    if links_count and next_in_the_link_header(reply):
        yield "the Link header"
    if links_count and response.status_code == 206 and only_rows is not None:
        yield "its status, 206"
    yield from (f"the header {name}" for name, value in response.headers.items() if says_more(name, value))
    yield from within(reply.body, ())


def _has_content(value: Any) -> bool:
    return any(value.values()) if isinstance(value, dict) else bool(value) and value not in ("0", "false")
