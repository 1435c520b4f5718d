"""BigQuery, the production warehouse. Data goes up as load jobs, and the queries run there."""

import itertools
import re
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
from google.api_core.exceptions import Conflict, Forbidden, NotFound, PreconditionFailed
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from sqlglot import exp

from consistencia_assets.core.errors import SystemFault, full_text
from consistencia_assets.core.google_credentials import credentials_of
from consistencia_assets.core.settings import Settings
from consistencia_assets.warehouse.bigquery_faults import ROLES, as_faults, reason_of
from consistencia_assets.warehouse.bigquery_jobs import Jobs, Timeouts
from consistencia_assets.warehouse.column_names import is_refused_by_bigquery
from consistencia_assets.warehouse.dialect import parse_condition, with_literals
from consistencia_assets.warehouse.files import drop_expired, work_folder, write_parquet
from consistencia_assets.warehouse.interface import (
    BATCH_ROWS,
    WORK_TABLE_LIFE,
    Column,
    Condition,
    Expression,
    Identifier,
    Insert,
    Named,
    Parameter,
    Query,
    Ranges,
    Row,
    Schema,
    Subquery,
    Table,
    TableNotVisible,
    WorkTable,
    Write,
    WriteConflict,
)

# The API still gives some types by their names in legacy SQL.
_LEGACY_TYPES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "RECORD": "STRUCT"}
_PARAMETER_TYPES = {bool: "BOOL", int: "INT64", str: "STRING", date: "DATE"}
# The label of a table that holds the name of the feed which owns it.
_OWNER_LABEL = "consistencia_feed"
# A write's guard is a query that tests whether the table is still as the writer saw it. This is its error if not.
_GUARD_FAILED = "consistencia: another writer came first"
# Matches the error of a write whose guard failed, and that of a transaction which BigQuery aborted for another's sake.
_CONFLICT = re.compile(f"{_GUARD_FAILED}|due to concurrent update")


def bigquery_client(settings: Settings) -> bigquery.Client:
    """A client that uses Application Default Credentials, or no credentials if the settings name an emulator."""
    if host := settings.bigquery_emulator_host:
        endpoint = {"api_endpoint": host if "://" in host else f"http://{host}"}
        return bigquery.Client(settings.gcp_project_id, AnonymousCredentials(), client_options=endpoint)
    return bigquery.Client(settings.gcp_project_id, credentials_of(settings))


class BigQueryWarehouse:
    """The `Warehouse` on BigQuery. The protocol in interface.py documents each public method.

    Work tables are in a dataset of their own, named after REPORT_DATASET with `_work` at the end. `connect` makes the
    client, on first use. `beside` is a table that will be compared, in whose location our datasets are created.
    `scratch` is a folder for working files, to use in place of the state directory.
    """

    is_remote = True
    holds_any_year = False
    bills_by_partition = True
    dialect = "bigquery"

    def __init__(
        self,
        settings: Settings,
        connect: Callable[[], bigquery.Client],
        timeouts: Timeouts | None = None,
        beside: Table | None = None,
        scratch: Path | None = None,
    ) -> None:
        self.bytes_billed = 0
        self._billing = threading.Lock()
        self._settings = settings
        self._connect = connect
        self._beside = beside
        self._scratch = scratch
        self._timeouts = timeouts or Timeouts()
        # The keywords `retry` and `timeout`, which every call to the client takes.
        self._limits = self._timeouts.of_request()
        self._work_dataset = f"{settings.report_dataset}_work"

    def columns(self, table: Table) -> list[Column] | None:
        with as_faults():
            try:
                return list(map(_column, self._get(table).schema))
            except NotFound:
                return None

    def tables(self, dataset: str, project: str | None = None) -> list[Table]:
        with as_faults():
            try:
                listed = self._client.list_tables(f"{project or self._client.project}.{dataset}", **self._limits)
                return [Table(dataset, table.table_id, project) for table in listed]
            except NotFound:
                return []

    def is_view(self, table: Table) -> bool:
        with as_faults():
            return "VIEW" in str(self._get(table).table_type)

    def primary_key(self, table: Table) -> list[str]:
        with as_faults():
            constraints = self._get(table).table_constraints
        return list(constraints.primary_key.columns) if constraints and constraints.primary_key else []

    def columns_of_query(self, query: Subquery) -> list[Column]:
        # With LIMIT 0, BigQuery reads and bills nothing.
        with as_faults():
            job = self._run("columns", f"SELECT * FROM (\n{query.text}\n) LIMIT 0", {})
            return list(map(_column, job.result(job_retry=None, **self._limits).schema))

    def create(self, table: Table, schema: Schema) -> None:
        life = timedelta(days=self._settings.report_retention_days) if schema.expires else None
        wanted = bigquery.Table(self._reference(table), list(map(_field, schema.columns)))
        wanted.description = schema.description
        wanted.clustering_fields = list(schema.clustered_by) or None
        wanted.time_partitioning = bigquery.TimePartitioning(
            field=schema.partitioned_by, expiration_ms=_milliseconds(life) if life else None
        )
        with as_faults():
            try:
                created = self._get(table)
            except NotFound:
                if table.project in (None, self._client.project):
                    self._prepare_dataset(table.dataset)
                created = self._client.create_table(wanted, exists_ok=True, **self._limits)
            self._clear_inherited_expiry(created, of_partitions=not life)

    def add_columns(self, table: Table, columns: Sequence[Column]) -> None:
        def add() -> None:
            found = self._get(table)
            present = {field.name.lower() for field in found.schema}
            if lacking := [_field(column) for column in columns if column.name.lower() not in present]:
                # All the columns are added in one call, because a table takes only five updates in ten seconds.
                found.schema = [*found.schema, *lacking]
                self._client.update_table(found, ["schema"], **self._limits)

        # A 412 says that the table changed after it was read, so it is read again.
        retry = self._limits["retry"].with_predicate(lambda error: isinstance(error, PreconditionFailed))
        with as_faults():
            retry(add)()

    def create_view(self, table: Table, schema: Schema, query: Query) -> None:
        # The fingerprint in the description shows whether the view is up to date, which spares a job.
        description = f"{schema.description} ({query.fingerprint})"
        options = f"OPTIONS (description = {exp.Literal.string(description).sql('bigquery')})"
        with as_faults():
            with suppress(NotFound):
                if (found := self._get(table)).description == description and not found.expires:
                    return
            sql = self.text_of(query)
            self._run(query.name, f"CREATE OR REPLACE VIEW {self._quoted(table)} {options} AS\n{sql}", {})
            self._clear_inherited_expiry(self._get(table), of_partitions=False)

    def text_of(self, query: Query) -> str:
        return with_literals(self._sql(query), query.parameters, "bigquery")

    def append(self, key: str, inserts: Sequence[Insert]) -> None:
        self._transact("append", key, inserts)

    def write(self, write: Write) -> None:
        # `created_for` is the name of the feed for which the table is to be created, or None if the table exists.
        if write.created_for:
            self._create_owned(write.table, write.added, write.created_for, write.partitions)
        elif write.added.columns:
            self.add_columns(write.table, write.added.columns)
        for column in write.widened:
            widen = f"ALTER TABLE {{table}} ALTER COLUMN {{column}} SET DATA TYPE {column.type}"
            self.rows(Query("widen", widen, {"table": write.table, "column": Identifier(column.name)}))
        # The guard fails through ERROR(), because ASSERT is not documented as allowed in a transaction.
        guard = replace(write.guard, text=f"SELECT IF(({write.guard.text}), TRUE, ERROR('{_GUARD_FAILED}'))")
        try:
            self._transact("write", uuid.uuid4().hex, [guard, *write.statements])
        except SystemFault as fault:
            if _CONFLICT.search(full_text(fault)):
                raise WriteConflict(write.table) from None
            raise

    def owner(self, table: Table) -> str | None:
        with as_faults():
            return self._get(table).labels.get(_OWNER_LABEL)  # type: ignore[no-any-return]

    def decimal_type(self, digits: tuple[int, int] | None) -> str:
        # `digits` is the precision and the scale. NUMERIC holds 29 digits before the point, and 9 after it.
        return "NUMERIC" if digits and digits[1] <= 9 and digits[0] - digits[1] <= 29 else "BIGNUMERIC"

    def refuses_name(self, column: str) -> bool:
        return is_refused_by_bigquery(column)

    def rows(self, query: Query) -> list[Row]:
        with as_faults():
            job = self._run(query.name, self._sql(query), query.parameters)
            return [dict(row.items()) for row in job.result(job_retry=None, **self._limits)]

    def dry_run(self, query: Query) -> int:
        config = self._config(query.name, query.parameters)
        config.dry_run = True
        with as_faults():
            job = self._client.query(self._sql(query), config, location=self._location, job_retry=None, **self._limits)
        size = int(job.total_bytes_processed or 0)
        if size > self._settings.bq_max_bytes_billed:
            raise SystemFault("warehouse", f"{query.name} would read {size:,} bytes, over BQ_MAX_BYTES_BILLED.")
        return size

    def require_creatable(self) -> None:
        for name in (self._settings.report_dataset, self._work_dataset):
            with as_faults():
                exists, dataset = self._existing_dataset(name), f"{self._client.project}.{name}"
            # Whoever creates a dataset owns it, and so may create tables there.
            statement = f"TABLE `{dataset}.consistencia_probe` (probe INT64)" if exists else f"SCHEMA `{dataset}`"
            self.dry_run(Query("require_creatable", f"CREATE {statement}"))

    def require_appendable(self, table: Table, column: str) -> None:
        # A dry run checks the right to write, and that the table is in the location of our jobs.
        statement = f"INSERT INTO {{report}} ({column}) SELECT {column} FROM {{report}} WHERE FALSE"
        self.dry_run(Query("require_appendable", statement, {"report": table}))

    def build(self, table: WorkTable, query: Query) -> int:
        with as_faults():
            statement = f"CREATE OR REPLACE TABLE {self._quoted(table)} AS\n{self._sql(query)}"
            self._run(query.name, statement, query.parameters)
        return self.size(table)

    def load(self, table: WorkTable, schema: Schema, batches: Iterable[pa.RecordBatch]) -> int:
        config = bigquery.LoadJobConfig(
            source_format=bigquery.SourceFormat.PARQUET,
            schema=list(map(_field, schema.columns)),
            write_disposition=bigquery.WriteDisposition.WRITE_TRUNCATE,
            labels=_labels(table.name),
        )
        # All the rows go in one file, because one load job is atomic, and a table has a daily quota of such jobs.
        with as_faults(), tempfile.TemporaryFile(dir=self._scratch or work_folder(self._settings)) as file:
            rows = write_parquet(file, schema, batches)
            if rows:
                upload = partial(
                    self._client.load_table_from_file,
                    file,
                    self._reference(table),
                    rewind=True,
                    job_config=config,
                    location=self._location,
                    timeout=self._timeouts.upload.total_seconds(),
                )
                self._jobs.run(upload)
            else:
                self._create_empty(table, schema)
        return rows

    def size(self, table: WorkTable | Table) -> int:
        with as_faults():
            return int(self._get(table).num_rows or 0)

    def read(self, table: WorkTable | Table) -> Iterator[pa.RecordBatch]:
        with as_faults():
            pages = self._client.list_rows(self._get(table), page_size=BATCH_ROWS, **self._limits)
            yield from pages.to_arrow_iterable()

    def drop_work(self, owner: str, names: Iterable[str] | None = None) -> None:
        """Drops the named work tables of the work area `owner`, or all of its tables if `names` is None."""
        with as_faults():
            tables = [self._reference(WorkTable(owner, name)) for name in names or ()]
            if names is None:
                listed = self._client.list_tables(self._prepared_work_dataset, **self._limits)
                prefix = _identifier(str(WorkTable(owner, "")))
                tables = [table.reference for table in listed if table.table_id.startswith(prefix)]
            for table in tables:
                self._client.delete_table(table, not_found_ok=True, **self._limits)

    def drop_expired_work(self) -> int:
        """Removes only local files, since BigQuery drops expired work tables by itself."""
        return drop_expired(work_folder(self._settings))

    def close(self) -> None:
        # The client is there only if it has been used. Reading the property would connect.
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> bigquery.Client:
        return self._connect()

    @cached_property
    def _location(self) -> str | None:
        """The location for our jobs and datasets: that of the table `beside`, or else that of the report dataset.

        A query cannot join datasets of two locations. A `beside` with an empty table name stands for its dataset, which
        may not exist yet. If no dataset exists, it is the client's own, or else BigQuery's default, US.
        """
        if self._beside is None or not self._beside.name:
            for dataset in filter(None, (self._beside, self._settings.report_dataset)):
                with suppress(NotFound):
                    return str(self._client.get_dataset(str(dataset), **self._limits).location)
            return self._client.location or "US"
        try:
            return self._get(self._beside).location  # type: ignore[no-any-return]
        except NotFound:
            with suppress(NotFound):  # The report's location lets the run record its failure and alert about it.
                return str(self._client.get_dataset(self._settings.report_dataset, **self._limits).location)
            remedy = " Check LOG_TABLE." if str(self._beside) == self._settings.log_table else ""
            raise SystemFault("warehouse", f"The table {self._beside} does not exist.{remedy}") from None

    @cached_property
    def _jobs(self) -> Jobs:
        return Jobs(self._client, self._location, self._timeouts)

    @cached_property
    def _prepared_work_dataset(self) -> str:
        """Creates the work dataset and returns its name. Its default expiry removes the tables of a killed run."""
        self._prepare_dataset(self._work_dataset, _milliseconds(WORK_TABLE_LIFE))
        return self._work_dataset

    def _prepare_dataset(self, name: str, table_life_ms: int | None = None) -> None:
        """Creates the dataset unless it exists. It checks first, so that the right to create one is seldom needed."""
        if not self._existing_dataset(name):
            dataset = bigquery.Dataset(bigquery.DatasetReference(self._client.project, name))
            dataset.location, dataset.default_table_expiration_ms = self._location, table_life_ms
            self._client.create_dataset(dataset, exists_ok=True, **self._limits)

    def _existing_dataset(self, name: str) -> bigquery.Dataset | None:
        """The dataset, or None if it does not exist. Raises if it exists and we cannot use it."""
        try:
            dataset = self._client.get_dataset(name, **self._limits)
        except NotFound:
            return None
        if self._location and str(dataset.location).lower() != self._location.lower():
            where = f"The dataset {name} is in {dataset.location}, and {self._beside} in {self._location}"
            raise SystemFault("warehouse", f"{where}. A query cannot join them: use another REPORT_DATASET.")
        if name == self._work_dataset and not dataset.default_table_expiration_ms:
            raise SystemFault(
                "warehouse",
                f"The dataset {name} is for work tables, and has no default table expiry."
                " Give it one of a day, or use another REPORT_DATASET.",
            )
        return dataset

    def _clear_inherited_expiry(self, table: bigquery.Table, *, of_partitions: bool) -> None:
        """Removes the expiry that a new table inherits from its dataset. `of_partitions` clears its partitions' too."""
        # The patch is a new object, without the table's etag, which can be out of date at once and would get a 412.
        patch, fields = bigquery.Table(table.reference), ["expires"] if table.expires else []
        patch.expires = None
        if of_partitions and (partitioning := table.time_partitioning) and partitioning.expiration_ms:
            partitioning.expiration_ms = None
            patch.time_partitioning = partitioning
            fields.append("time_partitioning")
        if fields:
            self._client.update_table(patch, fields, **self._limits)

    def _create_empty(self, table: WorkTable, schema: Schema) -> None:
        """Makes an empty work table. Many are empty, and this takes no job unless an old table must be replaced."""
        try:
            wanted = bigquery.Table(self._reference(table), list(map(_field, schema.columns)))
            self._client.create_table(wanted, **self._limits)
        except Conflict:
            columns = ", ".join(f"{column.name} {column.type}" for column in schema.columns)
            self._run(table.name, f"CREATE OR REPLACE TABLE {self._quoted(table)} ({columns})", {})

    def _create_owned(self, table: Table, schema: Schema, owner: str, partitions: Ranges | None) -> None:
        """Creates a feed's table, labelled with the feed's name. Raises WriteConflict if the table exists."""
        wanted = bigquery.Table(self._reference(table), list(map(_field, schema.columns)))
        wanted.description, wanted.labels = schema.description, {_OWNER_LABEL: owner}
        wanted.clustering_fields = list(schema.clustered_by) or None
        if partitions:
            ranges = bigquery.PartitionRange(0, partitions.end, partitions.interval)
            wanted.range_partitioning = bigquery.RangePartitioning(ranges, partitions.column)
        with as_faults():
            try:
                created = self._client.create_table(wanted, **self._limits)
            except Conflict:
                raise WriteConflict(table) from None
            self._clear_inherited_expiry(created, of_partitions=False)

    def _transact(self, name: str, key: str, statements: Sequence[Query | Insert]) -> None:
        """Runs the statements as one transaction, in one job. `name` labels the job, and `key` makes its id."""
        texts, parameters = [], dict[str, Parameter]()
        with as_faults():
            for number, statement in enumerate(statements):
                if isinstance(statement, Insert):
                    into = f"INSERT INTO {self._quoted(statement.table)} ({', '.join(statement.columns)})\n"
                    query = statement.query
                else:
                    into, query = "", statement
                # The statements of a script share one set of parameters, so each statement's get a suffix.
                text = re.sub(r"@\w+", rf"\g<0>_{number}", query.text)
                texts.append(into + self._sql(replace(query, text=text)))
                parameters |= {f"{name}_{number}": value for name, value in query.parameters.items()}
            script = ";\n".join(["BEGIN TRANSACTION", *texts, "COMMIT TRANSACTION;"])
            # A failed job is not started again here. The caller's own retry first checks what is stored.
            job = self._jobs.wait(self._jobs.start_query(_identifier(key), script, self._config(name, parameters)))
        self._bill(job)

    def _run(self, name: str, statement: str, parameters: Mapping[str, Parameter]) -> bigquery.QueryJob:
        """Runs one statement and waits for it. A transient failure is retried, so it must be safe to repeat."""
        config = self._config(name, parameters)
        job = self._jobs.run(lambda: self._jobs.start_query(uuid.uuid4().hex, statement, config))
        self._bill(job)
        return job

    def _bill(self, job: bigquery.QueryJob) -> None:
        with self._billing:
            self.bytes_billed += job.total_bytes_billed or 0

    def _config(self, name: str, parameters: Mapping[str, Parameter]) -> bigquery.QueryJobConfig:
        return bigquery.QueryJobConfig(
            query_parameters=list(itertools.starmap(_parameter, parameters.items())),
            maximum_bytes_billed=int(self._settings.bq_max_bytes_billed),
            job_timeout_ms=_milliseconds(self._timeouts.job),
            labels=_labels(name),
        )

    def _sql(self, query: Query) -> str:
        """The query's text, with each placeholder replaced by the quoted name or the condition that it represents."""

        def text_of(named: Named) -> str:
            match named:
                case Identifier():
                    return "`" + re.sub(r"[`\\]", r"\\\g<0>", named.name) + "`"
                case Expression():
                    return named.text.replace("{column}", text_of(Identifier(named.column)))
                case Condition():
                    return f"({parse_condition(named.text).sql('bigquery', comments=False)})"
                case Subquery():
                    return f"(\n{named.text}\n)"
            return self._quoted(named)

        return re.sub(r"\{(\w+)\}", lambda match: text_of(query.tables[match[1]]), query.text)

    def _get(self, table: Table | WorkTable) -> bigquery.Table:
        """The table's metadata. Raises NotFound if it is known to be absent, and TableNotVisible if it may be."""
        reference = self._reference(table)
        try:
            return self._client.get_table(reference, **self._limits)
        except Forbidden as error:
            if reason_of(error) != "accessDenied":
                raise
            # To an account with grants on single tables, an absent table is a 403 too.
            raise TableNotVisible(
                "warehouse", f"The table {table} does not exist, or this account may not read it. {ROLES}"
            ) from None

    def _reference(self, table: Table | WorkTable) -> bigquery.TableReference:
        if isinstance(table, WorkTable):
            table = Table(self._prepared_work_dataset, _identifier(str(table)))
        return bigquery.DatasetReference(table.project or self._client.project, table.dataset).table(table.name)

    def _quoted(self, table: Table | WorkTable) -> str:
        """The table's full name for a query. It needs no escaping: no setting admits a backtick or a backslash."""
        reference = self._reference(table)
        return f"`{reference.project}.{reference.dataset_id}.{reference.table_id}`"


def _column(field: bigquery.SchemaField) -> Column:
    """Our description of a column of an existing table."""
    kind = _LEGACY_TYPES.get(field.field_type, field.field_type)
    name = f"ARRAY<{kind}>" if field.mode == "REPEATED" else kind
    return Column(
        field.name.lower(),
        name,
        required=field.mode == "REQUIRED",
        has_default=field.default_value_expression is not None,
        native_name=field.name,
        native_type=name,
    )


def _field(column: Column) -> bigquery.SchemaField:
    return bigquery.SchemaField(column.name, column.type, description=column.description)


def _parameter(name: str, value: Parameter) -> bigquery.ScalarQueryParameter | bigquery.ArrayQueryParameter:
    if isinstance(value, datetime):
        return bigquery.ScalarQueryParameter(name, "TIMESTAMP" if value.tzinfo else "DATETIME", value)
    if isinstance(value, str | int | date):
        return bigquery.ScalarQueryParameter(name, _PARAMETER_TYPES[type(value)], value)
    return bigquery.ArrayQueryParameter(name, "STRING", list(value))


def _labels(step: str) -> dict[str, str]:
    """The labels of a job, by which its cost can be found in the billing data."""
    return {"app": "consistencia", "step": _identifier(step).lower()[:63]}  # A label has at most 63 characters.


def _identifier(text: str) -> str:
    """The text with only the characters that are allowed in the id of a table or a job."""
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def _milliseconds(span: timedelta) -> int:
    return span // timedelta(milliseconds=1)
