"""The keys of consistencia.yaml that describe a paged JSON API, and how a side is built from them."""

import re
from dataclasses import replace
from typing import Annotated, Self
from urllib.parse import parse_qs

from pydantic import AfterValidator, Field, model_validator

from consistencia_assets.core.placeholders import placeholders_in
from consistencia_assets.project.values import Names, Section, as_tuple
from consistencia_assets.systems.api.declaration import Endpoint, Login
from consistencia_assets.systems.side import StreamedSide

_WAYS_OF_PAGING = ("next", "page_parameter", "offset_parameter", "cursor_parameter")
_HEADER_NAME = r"[\w!#$%&'*+.^`|~-]+"


def _checked_path(path: str) -> str:
    # `{{` starts a template. A Dagster Component validates its file before it fills those in, and again after.
    if "{{" in path:
        return path
    if re.match(r"\w+://", path) or re.search(r"[\x00-\x1f#]", path):
        raise ValueError("should be what follows the API's URL, such as /reports. The URL goes in a setting")
    return "/" + path.strip().lstrip("/")


def _checked_headers(headers: dict[str, str]) -> dict[str, str]:
    if not all(re.fullmatch(_HEADER_NAME, name, re.ASCII) for name in headers):
        raise ValueError("should have names of headers, such as X-API-Key")
    if not all(re.fullmatch(r"[ -~]+", value) for value in headers.values()):
        raise ValueError("should have values of one line of printable ASCII")
    return headers


def _checked_secret_headers(headers: dict[str, str]) -> dict[str, str]:
    # Messages quote a setting's name, so anything that may be the secret itself is refused here.
    if not all(re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+|[A-Z]{1,12}", name) for name in headers.values()):
        raise ValueError(
            "should give each header the name of a setting, in capitals, such as BURO_KEY, and never the secret itself."
            " A value that is no secret goes in `plain_headers`"
        )
    return _checked_headers(headers)


UrlPath = Annotated[str, AfterValidator(_checked_path)]


class LoginSpec(Section):
    """How an API or a webhook is to be called."""

    headers: Annotated[dict[str, str], AfterValidator(_checked_secret_headers)] = Field({})
    """For each header, the name of the setting that holds its value, such as {X-API-Key: BURO_KEY}."""
    plain_headers: Annotated[dict[str, str], AfterValidator(_checked_headers)] = Field({})
    """Headers whose values are no secret, such as {Accept: application/ld+json}."""
    rate_limit: Annotated[float, Field(ge=0.01, le=100_000)] = 5
    """The most requests in a second."""

    def login(self, connection: str) -> Login:
        return Login(
            connection=connection,
            secret_headers=tuple(self.headers.items()),
            plain_headers=tuple(self.plain_headers.items()),
            requests_per_second=self.rate_limit,
        )


class EndpointSpec(Section):
    """One collection of an API. A path into a reply has dots between its steps."""

    path: UrlPath | None = None
    """For an API, what follows its URL, with any query, such as /reports?per_page=1000."""
    rows: str | None = None
    """The path to a page's list of rows. Without it, the reply itself is that list."""
    total: str | None = None
    """The path to the number of rows in the whole collection. Without a total, each run lists the API twice."""
    total_header: str | None = None
    """The header that has that number, such as X-Total-Count or Content-Range."""
    next: str | None = None
    """The path to the link to the next page. With no way of paging, the reply's Link header is followed."""
    page_parameter: str | None = None
    """The query parameter that has the number of the page. `path` gives the first, as in /reports?page=1."""
    offset_parameter: str | None = None
    """The query parameter that has the number of rows to skip."""
    cursor_parameter: str | None = None
    """The query parameter that takes the value of `cursor`, or of `cursor_column`."""
    cursor: str | None = None
    """The path to the API's mark of where the next page starts."""
    cursor_column: str | None = None
    """The column whose value in a page's last row says where the next page starts."""
    id: Names = Field([])
    """The columns that tell the API's rows apart, if those are not the key."""

    @model_validator(mode="after")
    def _is_paged_in_one_way(self) -> Self:
        if len(ways := [name for name in _WAYS_OF_PAGING if getattr(self, name)]) > 1:
            raise ValueError(f"should have only one way of paging, and has `{ways[0]}` and `{ways[1]}`")
        if bool(self.cursor_parameter) != bool(self.cursor) + bool(self.cursor_column):
            raise ValueError("should have `cursor_parameter` together with one of `cursor` and `cursor_column`")
        if self.total and self.total_header:
            raise ValueError("should have only one of `total` and `total_header`")
        query = parse_qs((self.path or "").partition("?")[2], keep_blank_values=True)
        # Some APIs count their pages from 0 and others from 1, and a wrong guess would skip a page.
        if (name := self.page_parameter) and not re.fullmatch(r"[0-9]+", query.get(name, [""])[0]):
            raise ValueError(f"should have the number of the first page in its `path`, as in ?{name}=1")
        if (name := self.offset_parameter) and not re.fullmatch(r"[0-9]+", query.get(name, ["0"])[0]):
            raise ValueError(f"should have a number for {name} in its `path`, or leave it out")
        return self

    def endpoint(self, default_id: tuple[str, ...]) -> Endpoint:
        declared = {name: getattr(self, name) for name in EndpointSpec.model_fields}
        return replace(Endpoint(**declared), id=as_tuple(self.id) or default_id)


class ForEachSpec(EndpointSpec):
    """A listing of parents, such as clients, each of which has a collection of its own."""

    path: UrlPath
    """What follows the API's URL for the listing of the parents, such as /clients."""
    columns: dict[str, str] = Field({})
    """Columns that each row gains from its parent, such as {client_id: id}."""


class ApiSpec(EndpointSpec, LoginSpec):
    """The keys that a side has only if it is an API."""

    for_each: ForEachSpec | None = None
    """A listing for each row of which `path` is listed, with that row's columns in it: /clients/{id}/reports."""
    look_up: UrlPath | None = None
    """The path that gives one row by its key, such as /reports/{id}. Without it, a second look lists every row."""
    look_up_row: str | None = None
    """The path to the row in that reply, if the reply is not the row itself."""

    @model_validator(mode="after")
    def _has_its_placeholders(self) -> Self:
        if not self.path:
            if declared := sorted(self.model_dump(include=set(ApiSpec.model_fields), exclude_defaults=True)):
                raise ValueError(f"has `{declared[0]}`, which is for an API, and no `path`")
        elif "{{" not in self.path and bool(placeholders_in(self.path)) != bool(self.for_each):
            raise ValueError("should have `for_each` together with a column in its `path`, as in /clients/{id}/reports")
        if (self.look_up_row or self.look_up) and not placeholders_in(self.look_up or ""):
            raise ValueError("should have the key in `look_up`, as in /reports/{id}")
        return self

    def api_side(self, connection: str, default_id: tuple[str, ...]) -> StreamedSide:
        """The API as a side. `default_id` names the columns that tell its rows apart, unless `id` does."""
        from consistencia_assets.systems.api.lookup import LookUpRoute
        from consistencia_assets.systems.api.side import ApiSide

        parents = self.for_each
        return ApiSide(
            login=self.login(connection),
            endpoint=self.endpoint(default_id),
            parents=parents.endpoint(tuple(placeholders_in(str(self.path)))) if parents else None,
            inherited=tuple(parents.columns.items()) if parents else (),
            look_up_route=LookUpRoute(self.look_up, self.look_up_row) if self.look_up else None,
        )
