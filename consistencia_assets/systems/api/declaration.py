"""What the user says about a paged JSON API. project/api.py has the same for consistencia.yaml, with each meaning."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """One collection of an API, and how its pages are found. A *path* into a reply has dots between its steps."""

    # What follows the API's URL, with any query. It may have placeholders for the columns of a parent's row.
    path: str
    # Paths into a reply. Without `rows`, the reply itself is the list of rows.
    rows: str | None = None
    total: str | None = None
    total_header: str | None = None
    # At most one way of paging is set. With none, the next page is that of the reply's Link header, if it has one.
    next: str | None = None
    page_parameter: str | None = None
    offset_parameter: str | None = None
    # This goes with either a path into the reply, or a column of the page's last row.
    cursor_parameter: str | None = None
    cursor: str | None = None
    cursor_column: str | None = None
    # The columns that tell one row from another, by which a listing is counted against its total.
    id: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Login:
    """How an API or a webhook is reached."""

    # The name of the setting that holds the URL.
    connection: str
    # Each header's name, with the name of the setting that holds its value, and each with a value that is no secret.
    secret_headers: tuple[tuple[str, str], ...] = ()
    plain_headers: tuple[tuple[str, str], ...] = ()
    requests_per_second: float = 5

    @property
    def setting_names(self) -> list[str]:
        return [self.connection.upper(), *(setting.upper() for _, setting in self.secret_headers)]
