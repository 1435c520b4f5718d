"""Every setting, read from the environment or from a `.env` file in the working folder.

A field's name, in upper case, is the setting's name. docs/reference/settings.md says what each one means.
"""

import os
import re
from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    model_validator,
)

from consistencia_assets.core import redaction
from consistencia_assets.core.env_file import EnvFile, read_env_file
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.registry import is_connection_url
from consistencia_assets.core.times import DEFAULT_TIMEZONE, parse_as_typed, to_millisecond

CONNECT_TIMEOUT = timedelta(seconds=30)
RUN_TIME_LIMIT = timedelta(hours=2)
# The age at which the result of a daily run is stale: a day, plus the time limit of the next run.
STALE_AFTER = timedelta(hours=26)

# A Google Cloud project's id. An old one may start with its domain, as in `example.com:shop`.
_PROJECT = r"(?:[a-z][a-z0-9.-]*:)?[a-z][a-z0-9-]*"
_DATASET = r"[A-Za-z0-9_]+"


def _matching(pattern: str, shape: str) -> AfterValidator:
    """A validator that requires the regular expression `pattern`. Its error describes that as `shape`."""

    def check(value: str | SecretStr) -> str | SecretStr:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        if not re.fullmatch(pattern, text):
            raise ValueError(f"should be {shape}")
        return value

    return AfterValidator(check)


def _reveal(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def _absolute_path(path: Path) -> Path:
    """Resolves a path that a person typed. It expands `~`, and refuses a shell's variables."""
    if re.search(r"\$[{(]|(^|/)\$\w|`.+`", str(path)):
        raise ValueError("should be a path without variables, which are not expanded. Use ~ for your home folder")
    try:
        return path.expanduser().resolve()
    except RuntimeError:
        raise ValueError("should be a path that can be followed. Write ~/ for your home folder") from None


def _parse_time_setting(value: object) -> object:
    try:
        return parse_as_typed(value) if isinstance(value, str) else value
    except Refused as error:
        raise ValueError(str(error).rstrip(".")) from None


_URL = r"https?://(?:[^/\s]*@)?(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d{1,5})?(?:/\S*)?"
_URL_SHAPE = _matching(f"(?i){_URL}", "a URL that starts with https:// or http://")
# In a URL's user or password, any of the characters / ? # \ would end the host early. Part of the password would then
# be shown, and dialled, as a host or a port.
_ENCODED_CREDENTIALS = _matching(
    r"[^@]*|[^/]*//[^/?#\\]*@[^@]*", "a URL whose user and password have any of / ? # \\ percent-encoded"
)
_LOWER_CASE = BeforeValidator(lambda value: str(value).lower())
AbsolutePath = Annotated[Path, AfterValidator(_absolute_path)]
SecretUrl = Annotated[SecretStr, _URL_SHAPE]
HeaderSecret = Annotated[SecretStr, _matching(r"[!-~]+", "printable ASCII without spaces")]
Dataset = Annotated[str, _matching(_DATASET, "a dataset's name: letters, digits and _")]
TableName = Annotated[
    str,
    BeforeValidator(lambda value: str(value).strip("`")),
    _matching(rf"(?:{_PROJECT}\.)?{_DATASET}\.[A-Za-z0-9_-]+", "dataset.table or project.dataset.table"),
]
Days = Annotated[int, Field(ge=1, le=10_000)]
Hours = Annotated[float, Field(ge=0, le=10_000)]
Count = Annotated[int, Field(ge=1, le=10**12)]


class StateDirectorySettings(BaseModel):
    """Where consistencia keeps its own files. This is a class apart because `demo` reads no other setting."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, validate_default=True)

    consistencia_home: AbsolutePath = Path(".consistencia")


class Settings(StateDirectorySettings):
    """All the settings. Get them from `load`, or in tests and demos from `settings_from`."""

    min_free_disk: ByteSize = ByteSize(10**9)
    first_partition: Annotated[date, Field(ge=date(1971, 1, 1))] | None = None
    consistencia_config: AbsolutePath | None = None
    dagster_home: AbsolutePath | None = None
    # It has a zone only if one was typed, because the project's is not known until the declaration has been read.
    consistencia_now: Annotated[datetime | None, BeforeValidator(_parse_time_setting)] = None

    gcp_project_id: Annotated[str, _LOWER_CASE, _matching(_PROJECT, "a Google Cloud project id")] | None = None
    bq_max_bytes_billed: Annotated[ByteSize, Field(ge=1)] = ByteSize(100 * 10**9)
    google_application_credentials: AbsolutePath | None = None
    bigquery_emulator_host: str | None = None
    duckdb_path: AbsolutePath | None = None
    log_table: TableName = "syntage.invoices"
    model_table: TableName = "advanced_analytics.invoices"
    model_asset_key: Annotated[str, _matching(r"[\w-]+(/[\w-]+)*", "names joined by /")] | None = None
    items_table: TableName = "syntage.items"
    report_dataset: Dataset = "report"
    report_retention_days: Days = 400

    # The settings that start with `elk_` are Elasticsearch's.
    elk_host: Annotated[SecretStr, _URL_SHAPE, _ENCODED_CREDENTIALS] | None = None
    elk_username: str | None = None
    elk_password: SecretStr | None = None
    elk_api_key: HeaderSecret | None = None
    elk_ca_certs: Annotated[FilePath, BeforeValidator(lambda value: _absolute_path(Path(value)))] | None = None
    elk_indices: Annotated[
        str,
        BeforeValidator(lambda value: ",".join(re.findall(r"[^,\s]+", str(value).lower()))),
        _matching(r'[^-_*,\\/?"<>|#:][^\\/?"<>|#:]*', "index names or patterns, the shared index first"),
    ] = "invoices,invoices-*"
    elk_retention_days: Annotated[int, Field(ge=0, le=10_000)] | None = None

    syntage_api_key: HeaderSecret | None = None
    syntage_url: Annotated[
        str,
        _URL_SHAPE,
        _matching(r"[^@?#]+", "a URL without credentials or a query"),
        AfterValidator(lambda url: url.rstrip("/")),
    ] = "https://api.syntage.com"
    syntage_route: Annotated[Literal["entities", "taxpayers"], _LOWER_CASE] = "entities"
    # In requests a second. It is half of the API's limit, because the pipeline shares that limit and drops what it
    # cannot fetch.
    syntage_rate_limit: Annotated[float, Field(ge=0.01, le=100_000)] = 5
    source_method: Annotated[Literal["ids", "counts"], _LOWER_CASE] = "ids"

    compare_columns: (
        Annotated[
            str,
            BeforeValidator(lambda value: ",".join(dict.fromkeys(re.findall(r"[^,;\s]+", str(value).lower())))),
            _matching(r"[\w.-]+(,[\w.-]+){0,99}", "up to 100 names of columns, separated by commas, or none"),
        ]
        | None
    ) = None
    window_days: Days = 90
    settle_buffer_hours: Hours = 3
    source_settle_buffer_hours: Hours = 6
    model_lag_hours: Hours = 24
    persistence_days: Days = 2
    alert_min: Count = 1000

    pubsub_emulator_host: str | None = None
    pubsub_topic: Annotated[
        str, _matching(rf"(projects/{_PROJECT}/topics/)?[A-Za-z][\w.~+%-]+", "a topic's name or full path")
    ] = "invoices-api-prod"
    pubsub_subscription: Annotated[
        str,
        _matching(rf"(projects/{_PROJECT}/subscriptions/)?[A-Za-z][\w.~+%-]+", "a subscription's name or full path"),
    ] = "invoices-api-subscription"
    reprocess_apply: bool = False
    reprocess_max: Annotated[int, Field(ge=0)] = 5000
    reprocess_attempts: Count = 3

    gmail_emulator_host: str | None = None
    storage_emulator_host: str | None = None

    alert_urls: SecretStr | None = None
    alert_remind_days: Annotated[int, Field(ge=0, le=10_000)] = 7
    heartbeat_url: SecretUrl | None = None
    dagster_url: Annotated[
        str, _matching(f"none|(?i:{_URL})", "a URL that starts with https:// or http://, or none")
    ] = "none"

    # This field is not a setting itself. It has every other variable that holds the URL of a database or a mailbox, by
    # the variable's name.
    connections: dict[str, SecretStr] = {}
    # Nor is this. It has the variables that consistencia.yaml names for an API or a webhook, which `Project.complete`
    # puts here.
    named: dict[str, SecretStr] = {}
    # Nor is this a setting. It is the `timezone` of consistencia.yaml, which `Project.complete` puts here.
    timezone: str = DEFAULT_TIMEZONE

    @model_validator(mode="after")
    def _require_agreement(self) -> Self:
        if self.consistencia_now and self.gcp_project_id:
            raise ValueError("CONSISTENCIA_NOW is for rehearsals on DuckDB, and GCP_PROJECT_ID is set")
        if bool(self.elk_username) != bool(self.elk_password):
            raise ValueError("ELK_USERNAME and ELK_PASSWORD go together, and only one is set")
        if self.elk_username and self.elk_api_key:
            raise ValueError("set ELK_API_KEY or ELK_USERNAME, not both")
        return self

    def now(self) -> datetime:
        """The time by the product's clock, which CONSISTENCIA_NOW sets for a rehearsal."""
        moment = self.consistencia_now or datetime.now(UTC)
        return to_millisecond(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.timezone)).astimezone(UTC))

    def redact(self, text: str) -> str:
        """The text without any secret of these settings. Use it on all text from another system or a library."""
        password, api_key, host = map(_reveal, (self.elk_password, self.elk_api_key, self.elk_host))
        passwords = [password]
        tokens = [api_key, redaction.api_key_secret(api_key), _reveal(self.syntage_api_key)]
        logins = [(self.elk_username, password)] if self.elk_username else []
        urls = [_reveal(self.heartbeat_url), *re.split(r"[,\s]+(?=\w+://)", _reveal(self.alert_urls))]
        for value in map(_reveal, self.named.values()):
            if re.match("(?i)https?://", value):
                urls.append(value)
                passwords += [unquote(part) for part in re.findall(r"[?&][^=&]+=([^&]{8,})", value)]
            else:
                # A header may have a word such as Bearer before its secret.
                tokens.append(value.rpartition(" ")[2])
        databases = list(map(_reveal, self.connections.values()))
        passwords += [unquote(value) for url in databases for value in re.findall(r"password=([^&]*)", url)]
        passwords += [its_password for _, its_password in filter(None, map(redaction.url_credentials, databases))]
        logins += filter(None, map(redaction.url_credentials, [host, *urls]))
        for username, its_password in logins:
            # If a URL has a user and no password, the user is the credential.
            passwords.append(its_password or username)
            tokens.append(redaction.basic_token(username, its_password))
        # A webhook's secret is some long part of its URL.
        passwords += [*urls, *re.findall(r"[\w-]{16,}", " ".join(urls))]
        return redaction.redact(text, passwords=passwords, tokens=tokens)

    def as_environment(self) -> dict[str, str]:
        """The environment variables that give a child process these settings, whatever its working folder."""
        values = {name: getattr(self, name) for name in {*self.model_fields_set, "consistencia_home"} & set(_NAMES)}
        values |= self.connections | self.named
        return {
            name.upper(): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            for name, value in values.items()
            if value is not None
        }


_NAMES = [name for name in Settings.model_fields if name not in ("connections", "named", "timezone")]

SettingsT = TypeVar("SettingsT", bound=StateDirectorySettings)


def load(kind: type[SettingsT]) -> SettingsT:
    """Reads the settings from `.env` and from the environment, which overrides it. Any mistake raises Refused."""
    settings, complaints = load_leniently(kind)
    if settings is None or complaints:
        raise Refused(f"Bad setting. {'. '.join(complaints)}.")
    return settings


def load_leniently(kind: type[SettingsT]) -> tuple[SettingsT | None, list[str]]:
    """Like `load`, but returns the settings and a complaint about each mistake. No complaint repeats a secret.

    A bad value is replaced by its default. The settings are None if some of them contradict each other.
    """
    file = read_env_file(Path(".env"), [name.upper() for name in _NAMES])
    wanted = {name.upper() for name in kind.model_fields if name in _NAMES}
    complaints = [problem.text for problem in file.problems if kind is Settings or problem.setting in wanted]
    environment = _read_environment(file)
    given = {name: _trim(name, value) for name, value in {**file.values, **environment}.items() if name in wanted}
    others = {**file.others, **environment}.items()
    connections = {name: url.strip() for name, url in others if name not in wanted and is_connection_url(url)}
    # Each round drops the values that are bad, so that their defaults apply in the next.
    while True:
        try:
            values = {name.lower(): value for name, value in given.items() if value}
            return kind.model_validate(values | ({"connections": connections} if connections else {})), complaints
        except ValidationError as error:
            problems = [(str(*problem["loc"][:1]).upper(), problem["msg"]) for problem in error.errors()]
        for name, text in problems:
            place = f" (line {file.lines[name]} of .env)" if name in file.lines.keys() - environment.keys() else ""
            complaints.append(f"{name}: {text}{place}".removeprefix(": ").replace("Value error, ", ""))
        # A problem that belongs to no single value means that settings contradict each other.
        if not all(name in given for name, _ in problems):
            return None, complaints
        given = {name: value for name, value in given.items() if name not in dict(problems)}


def read_named(names: Collection[str]) -> dict[str, SecretStr]:
    """Those of the variables, named in upper case, that the environment or `.env` sets. Each counts as a secret."""
    if not names:
        return {}
    file = read_env_file(Path(".env"), [name.upper() for name in _NAMES])
    values = {**file.others, **file.values, **_read_environment(file)}
    return {name: SecretStr(value) for name in names if (value := values.get(name, "").strip())}


def _read_environment(file: EnvFile) -> dict[str, str]:
    """The environment's variables, by their names in upper case, without blank ones or copies of `.env`.

    Dagster's commands copy `.env` into the environment and expand `${NAME}` as they do, which would change a password
    that contains such text. So the file's own value is used in place of the copy.
    """
    # A line such as `NAME=${NAME}` expands to the environment's own value, so that value is not a copy.
    copies = {
        name: file.expanded[name]
        for name, typed in (file.others | file.values).items()
        if not re.search(rf"\$\{{{name}\b", typed)
    }
    return {
        name.upper(): value for name, value in os.environ.items() if value.strip() and value != copies.get(name.upper())
    }


def _trim(name: str, value: str) -> str:
    """Removes the spaces that pasting leaves around a value. A password keeps them, since they may be part of it."""
    return value.strip("\r\n") if name == "ELK_PASSWORD" else value.strip()


def settings_from(**values: Any) -> Settings:
    """Settings with these values and otherwise the defaults, whatever the environment and `.env` say."""
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    return Settings(**{**defaults, **{name: value for name, value in values.items() if value != ""}})


def with_values(settings: Settings, **values: Any) -> Settings:
    """A copy of the settings with these values changed. A bad value raises Refused, as it does in `load`."""
    # Validation refuses CONSISTENCIA_NOW beside GCP_PROJECT_ID. Only a test's settings can have both already, and
    # theirs is put back afterwards.
    unchecked = {"consistencia_now"} if settings.gcp_project_id else set()
    kept = {name: getattr(settings, name) for name in settings.model_fields_set - unchecked}
    try:
        changed = Settings.model_validate({**kept, "consistencia_home": settings.consistencia_home, **values})
    except ValidationError as error:
        problems = [f"{str(*problem['loc'][:1]).upper()}: {problem['msg']}" for problem in error.errors()]
        raise Refused(f"Bad setting. {'. '.join(problems)}.") from None
    return changed.model_copy(update={name: getattr(settings, name) for name in unchecked})
