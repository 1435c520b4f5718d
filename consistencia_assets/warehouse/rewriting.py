"""GoogleSQL in DuckDB's dialect, where sqlglot alone would change its meaning or make it slow."""

import sqlglot
from sqlglot import exp

from consistencia_assets.core.text import BLANKS

# DuckDB's TRIM with a set of characters is twenty times slower than finding that it has nothing to do.
_GUARDED_TRIM = sqlglot.parse_one(
    "CASE WHEN "
    + " OR ".join(f"prefix(:text, chr({ord(one)})) OR suffix(:text, chr({ord(one)}))" for one in BLANKS)
    + " THEN trim(:text, :blanks) ELSE :text END",
    read="duckdb",
)
# It works a folded key out twice, for NULLIF. One in ASCII with nothing to trim needs only its lower case.
_FOLDED = sqlglot.parse_one(
    "CASE WHEN ascii(:text) > 32 AND strlen(:text) = length(:text) AND NOT ("
    + " OR ".join(f"suffix(:text, chr({ord(one)}))" for one in BLANKS if one.isascii())
    + ") THEN lower(:text) ELSE nullif(nfc_normalize(lower(trim(:text, :blanks))), '') END",
    read="duckdb",
)
# A parameter has no NULL in it, for which sqlglot would work the value out three times.
_AMONG = sqlglot.parse_one("(len(:array) > 0 AND list_contains(:array, :value))", read="duckdb")
# Its to_json parses JSON again, and rounds long numbers.
_AS_JSON = sqlglot.parse_one(
    "IF(typeof(:value) = 'JSON', CAST(:value AS STRING), CAST(TO_JSON_STRING(:value) AS STRING))", read="bigquery"
)
# Its hash of a longer text keeps only 8 bits of what is at bytes 8, 16, 24 and so on, so one in 256 edits there would
# pass unseen. Hashed again at another offset, those bytes fall where it keeps at least 40.
_SHIFTED = sqlglot.parse_one(
    "CASE WHEN typeof(:value) = 'VARCHAR' AND strlen(CAST(:value AS TEXT)) > 8 THEN '....' || CAST(:value AS TEXT) END",
    read="duckdb",
)
# Its cast of a time without a zone goes through a calendar, which UTC has no need of.
_IN_UTC = sqlglot.parse_one(
    "CASE WHEN typeof(:value) = 'TIMESTAMP' AND isfinite(CAST(:value AS TIMESTAMP))"
    " THEN make_timestamptz(epoch_us(CAST(:value AS TIMESTAMP))) ELSE CAST(:value AS TIMESTAMPTZ) END",
    read="duckdb",
)
_WITHOUT_ZONE = sqlglot.parse_one(
    "CASE WHEN typeof(:value) = 'TIMESTAMP WITH TIME ZONE' AND isfinite(CAST(:value AS TIMESTAMPTZ))"
    " THEN make_timestamp(epoch_us(CAST(:value AS TIMESTAMPTZ))) ELSE CAST(:value AS TIMESTAMP) END",
    read="duckdb",
)


def written_for_duckdb(tree: exp.Expr) -> str:
    tree = exp.paren(tree, copy=False)  # So that the whole can be replaced too.
    for nullif in list(tree.find_all(exp.Nullif)):  # Before its parts are replaced.
        _fold_quickly(nullif)
    for node in reversed(list(tree.walk())):
        if (other := _replacement(node)) is not None:
            node.replace(other)
    for join in list(tree.find_all(exp.Join)):
        _unnest_in_place(join)
    return str(tree.this.sql("duckdb", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE))


def _fold_quickly(node: exp.Nullif) -> None:
    match node:
        case exp.Nullif(
            this=exp.Normalize(this=exp.Lower(this=exp.Trim(expression=exp.Parameter(name="blanks")) as trim)),
            expression=exp.Literal(name=""),
        ) if not trim.args.get("position"):
            # Copied, so that each use of the text is a node of its own, and is rewritten.
            node.replace(exp.replace_placeholders(_FOLDED, text=trim.this, blanks=trim.expression).copy())


def _unnest_in_place(join: exp.Join) -> None:
    """To join a table with its own array, DuckDB stores every row first. UNNEST among the columns streams."""
    select, unnest = join.parent_select, join.this
    if not (select and isinstance(unnest, exp.Unnest) and join.kind == "CROSS" and select.args["joins"] == [join]):
        return
    table, [array] = select.args["from_"].this, unnest.expressions
    if isinstance(array, exp.Column) and array.table == table.alias_or_name and not unnest.args.get("offset"):
        each = exp.alias_(exp.Anonymous(this="unnest", expressions=[array]), unnest.alias_column_names[0])
        table.replace(exp.select("*", each).from_(table.copy()).subquery(array.table))
        join.pop()


def _replacement(node: exp.Expr) -> exp.Expr | None:
    match node:
        case exp.DataType() if node.is_type(exp.DType.DECIMAL) and not node.expressions:
            # DuckDB's bare DECIMAL keeps three decimals; NUMERIC keeps nine.
            return exp.DataType.build("DECIMAL(38, 9)")
        case exp.Cast(this=exp.Column()) if type(node) is exp.Cast and node.to.this == exp.DType.TIMESTAMPTZ:
            return exp.replace_placeholders(_IN_UTC, value=node.this)
        case exp.Cast(this=exp.Column()) if type(node) is exp.Cast and node.to.this == exp.DType.TIMESTAMP:
            return exp.replace_placeholders(_WITHOUT_ZONE, value=node.this)
        case exp.Collate(expression=exp.Literal(name="")):
            return exp.paren(exp.Collate(this=exp.paren(node.this), expression=exp.var("C")))
        case exp.Normalize():
            return exp.Anonymous(this="nfc_normalize", expressions=[node.this])
        case exp.Trim(expression=exp.Parameter(name="blanks")) if not node.args.get("position"):
            return exp.replace_placeholders(_GUARDED_TRIM, text=node.this, blanks=node.expression)
        case exp.In() if (unnest := node.args.get("unnest")) and isinstance(unnest.expressions[0], exp.Parameter):
            return exp.replace_placeholders(_AMONG, array=unnest.expressions[0], value=node.this)
        case exp.JSONFormat() if isinstance(node.this, exp.Column):
            return exp.replace_placeholders(_AS_JSON, value=node.this)
        case exp.FarmFingerprint() if struct := node.find(exp.Struct):
            # Of TO_JSON_STRING(STRUCT(...)). Fingerprints are compared only within one engine.
            shifted = [exp.replace_placeholders(_SHIFTED, value=value) for value in struct.expressions]
            return exp.Anonymous(this="hash", expressions=[*struct.expressions, *shifted])
    return None
