"""A message holds only what is known to be no value from data. Anything else must be wrapped in `foreign`."""

import ast
import re
from pathlib import Path

import pytest

import consistencia_assets
from consistencia_assets.core.errors import Refused, describe, full_text
from consistencia_assets.core.foreign import foreign, own_words
from consistencia_assets_tests.support.own_words import Source

PACKAGE = Path(consistencia_assets.__file__).parent
# The commands and `diff` answer only whoever called them, and the demo has no data.
FILES = {
    str(path.relative_to(PACKAGE)): path.read_text(encoding="utf-8")
    for path in PACKAGE.rglob("*.py")
    if path.relative_to(PACKAGE).parts[0] not in ("cli", "diffing", "demo")
}
# An attribute, a key, a parameter or a loop's variable that has one of these names is taken to hold no data.
NAMES = {
    # The name or the type of a side, a table, an index, a column or a setting.
    *("name", "_name", "label", "_label", "table", "target", "index", "own_index", "type", "type_name", "setting"),
    *("schema", "keyspace", "location", "_location", "_index", "index_name"),
    # What a person declared or asked for.
    *("where", "sheet", "window", "path", "consistencia_home", "home", "prefix"),
    # Our own words, which are checked where they are made.
    *("system", "failed_system", "place", "problem", "remedy", "title", "today"),
    # Positions in a file.
    *("line", "header_line", "width"),
    # Alerts and Dagster name clients and invoices by design.
    *("rfc", "rfcs", "uuid", "id"),
}
# By file, the other expressions that hold no data.
VOUCHED = {
    "compare/tables/plan.py": ["known"],
    "compare/first_pass.py": ["side"],
    "compare/coverage.py": ["side", "what"],
    "tracking/layers/evidence.py": ["of_side.side"],
    "systems/cassandra/schema.py": ["parts"],
    "systems/cassandra/session.py": ["cause"],
    "systems/url_options.py": ["files", "known", "shape", "typed"],
    "defs/resources/host_warehouse.py": ["type(resource).__name__"],
    "defs/resources/systems.py": ["kinds[name].__name__", "type(resource).__name__"],
    "systems/data_frames.py": ["type(frame).__name__"],
    "warehouse/self_check.py": ["duckdb.__version__"],
    "systems/api/client.py": ["self.quota_remedy"],
    # `file.version` is found only because the function that gives a library's version has that name too.
    "systems/files/finding.py": ["file.version", "table_format"],
    "systems/files/parts.py": ["file", "first_file"],
    "systems/mysql/errors.py": ["words"],
    "project/sides.py": ["spec.query"],
    "project/typed_sides.py": ["typed"],
    "tracking/layers/verify.py": ["layer"],
    "systems/elasticsearch/fields.py": ["path"],
    "systems/pubsub/client.py": [
        "self._settings.gcp_project_id",
        "self._topic",
        "named.subscription",
        "named.subscription_setting",
        "named.topic_setting",
    ],
    "warehouse/bigquery.py": ["self._beside"],
    "warehouse/dialect.py": ["text"],
    "warehouse/duckdb.py": ["self._file"],
    "warehouse/files.py": ["free.human_readable(True)", "settings.min_free_disk.human_readable(True)"],
    "core/settings.py": ["complaints", "problem['loc']", "problem['msg']", "value"],
    "core/times.py": ["typed"],
    "defs/automation/alert_sensor.py": ["Repair(systems, layers).due().over_the_limit", "message.body"],
    "defs/resources/alerting.py": ["done.failed"],
    "defs/automation/feed_cycle.py": ["timedelta(seconds=round(wait))"],
    "defs/commands/instance.py": ["home", "nearest", "type(error).__name__"],
    # A person typed it as a note for others, and the run's config has it too.
    "defs/jobs/ack_job.py": ["request.reason"],
    "defs/jobs/repair_jobs.py": ["done.caveat", "refused['_id']"],
    "defs/assets/snapshot_assets.py": ["layer.sides", "run.notes"],
    "feeds/copy/checks.py": ["self.column", "self.parent_column"],
    "feeds/copy/writing.py": ["owner"],
    "feeds/mail/intake.py": ["state.copy.key", "state.position.key"],
    "feeds/table/choosing.py": ["other"],
    "feeds/table/identity.py": ["resemblance"],
    "feeds/table/inspecting.py": ["layout.position.key"],
    "invoices/index/layout.py": ["cluster.patterns"],
    "invoices/ingestion/sides.py": ["note"],
    "invoices/ingestion/listing.py": ["first", "opened.unrenewed", "reason"],
    "invoices/items/sides.py": ["minutes"],
    "core/text.py": ["dict.fromkeys(nearest)", "parts"],
    "invoices/named_rfcs.py": ["hint"],
    "invoices/repair/reindex.py": ["conventions.unknown_routing"],
    "invoices/repair/selections.py": ["typed"],
    # A group is named only for a canary that has an `id`, which is to say for an invoice.
    "tracking/repair/canaries.py": ["canary.gap_id", "canary.group_name"],
    "tracking/repair/choice.py": ["self.layer.no_repair_because", "self.tag"],
    "tracking/repair/plan.py": ["self.duration", "self.group_noun", "self.reasons"],
    "invoices/source/asking.py": ["unknown"],
    "invoices/source/snapshots.py": ["api.settings.syntage_route"],
    "invoices/timing.py": ["current", "days", "last"],
    "invoices/upstream.py": ["types"],
    "invoices/values/columns.py": ["near_name"],
    "tracking/alerts/news.py": ["ending.failure"],
    "project/acknowledge.py": ["layer", "request.until", "today"],
    "project/discovery/schema.py": ["typed_schema"],
    "project/feeds.py": ["parent"],
    "project/loading.py": ["misnamed", "settings.consistencia_config"],
    "project/project.py": ["typed"],
    "project/yaml_file.py": ["name", "text"],
    "tracking/layers/declared.py": ["last", "today"],
    "tracking/runs/record.py": ["self.error"],
    "systems/catalog.py": ["self.connection", "texts"],
    "systems/files/delimited.py": ["self.text.encoding"],
    "systems/files/formats.py": ["PurePath(in_full(name).lower().removesuffix('.gz')).suffix"],
    "systems/files/reformatting.py": ["choices"],
    "systems/files/rows.py": ["lacking"],
    "systems/files/workbook.py": ["lacking"],
    "warehouse/export.py": ["other_suffixes", "path.parent"],
}


def test_no_message_has_anything_in_it_that_nobody_has_vouched_for():
    vouched = {f"{path}: {expression}" for path, expressions in VOUCHED.items() for expression in expressions}
    found = Source(FILES, NAMES).unvouched()
    assert sorted(found - vouched) == [], "Wrap it in foreign(). Format a count with :, and add a name to VOUCHED."
    assert sorted(vouched - found) == [], "No message has these any longer, so remove them from VOUCHED."


@pytest.mark.parametrize(
    "careless",
    [
        "try: read()\nexcept OSError as error: raise Refused(f'It failed: {error}')",
        "try: read()\nexcept OSError as name: raise Refused(str(name))",
        "raise Refused(f'It answered {reply.text}.')",
        "message = 'Bad cell: ' + row['birthday']\nraise Refused(message)",
        "raise Refused('Bad cell: {}'.format(cell))",
        "for cell in row: systems.announce(f'Skipped {cell}.')",
        "context.log.warning(f'Skipped {row}.')",
        "raise Refused('It failed.', remedy=f'delete {row}')",
        "raise Refused(foreign(reply.text, reply.reason))",
        "try: read()\nexcept Refused as error: raise Refused(full_text(error))",
        "def fault(why: str): return Refused(f'It failed: {why}')\nraise fault(reply.text)",
    ],
)
def test_a_careless_message_is_found(careless):
    errors = "class Refused(ConsistenciaError): pass\ndef work(row: Row, reply: Reply, cell: Cell):\n"
    careful = "raise Refused(f'In {side.label}, {len(row):,} cells are bad: {foreign(reply.text)}')"
    assert not Source({"new.py": f"{errors} {careful}"}, NAMES).unvouched()
    assert Source({"new.py": errors + re.sub("(?m)^", " ", careless)}, NAMES).unvouched()


def test_every_function_that_dagster_calls_with_a_session_is_guarded():
    functions = [node for text in FILES.values() for node in ast.walk(ast.parse(text)) if type(node) is ast.FunctionDef]
    called = [one for one in functions if "dg.ResourceParam[Session]" in ast.unparse(one.args)]
    assert len(called) > 10
    assert [one.name for one in called if "guarded" not in map(ast.unparse, one.decorator_list)] == []


def test_an_error_keeps_foreign_text_apart_through_other_errors():
    inner = Refused(f"It said {foreign('1985-02-31', 'code 7')}.")
    assert (str(inner), full_text(inner)) == ("It said code 7.", "It said 1985-02-31.")
    assert "1985" not in repr(inner) + full_text(Refused(f"Outer: {inner}"))
    outer = Refused(f"Outer: {describe(inner)}")
    assert (str(outer), full_text(outer)) == ("Outer: It said code 7.", "Outer: It said 1985-02-31.")


def test_foreign_text_cannot_end_its_own_mark_or_outlive_a_cut():
    marked = foreign("1985-02-31", "a date")
    assert own_words(foreign(f"{marked[-1]}1985 {marked} 1985", "a text")) == "a text"
    assert not any("1985" in own_words(marked[:length]) for length in range(len(marked)))
