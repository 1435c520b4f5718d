"""Rewrites the parts of a GoogleSQL query that sqlglot alone would give another meaning in DuckDB, or make slow.

Each constant below is the expression that replaces one such part. `:name` in it is filled with a piece of the original.

`@blanks` is the parameter that holds BLANKS, the characters that are trimmed from a key. To fold a key is to trim it,
put it in lower case and normalise it, as `folded` in sql.py does.
"""

import sqlglot
from sqlglot import exp

from consistencia_assets.core.text import BLANKS

# Replaces TRIM(text, @blanks). DuckDB's TRIM with a set of characters is twenty times slower than testing whether there
# is anything to trim.
_GUARDED_TRIM = sqlglot.parse_one(
    "CASE WHEN "
    + " OR ".join(
        f"prefix(:text, chr({ord(character)})) OR suffix(:text, chr({ord(character)}))" for character in BLANKS
    )
    + " THEN trim(:text, :blanks) ELSE :text END",
    read="duckdb",
)
# Replaces `folded` of sql.py, which DuckDB would evaluate twice because of its NULLIF. A key that is all ASCII and has
# nothing to trim needs only to be put in lower case. A text is all ASCII if it has as many bytes (`strlen`) as
# characters (`length`), and it starts with no blank if its first character's code is above that of a space, 32.
_FOLDED = sqlglot.parse_one(
    "CASE WHEN ascii(:text) > 32 AND strlen(:text) = length(:text) AND NOT ("
    + " OR ".join(f"suffix(:text, chr({ord(character)}))" for character in BLANKS if character.isascii())
    + ") THEN lower(:text) ELSE nullif(nfc_normalize(lower(trim(:text, :blanks))), '') END",
    read="duckdb",
)
# Replaces `value IN UNNEST(@array)`. sqlglot would evaluate the value three times, to allow for a NULL in the array,
# and our parameters never hold one.
_AMONG = sqlglot.parse_one("(len(:array) > 0 AND list_contains(:array, :value))", read="duckdb")
# Replaces TO_JSON_STRING(column). Given a JSON column, DuckDB's to_json would parse it again and round long numbers.
_AS_JSON = sqlglot.parse_one(
    "IF(typeof(:value) = 'JSON', CAST(:value AS STRING), CAST(TO_JSON_STRING(:value) AS STRING))", read="bigquery"
)
# A further input to a row's fingerprint. In a text of over 8 bytes, DuckDB's hash keeps only 8 bits of what is at bytes
# 8, 16, 24 and so on, so one in 256 edits there would go unseen. The text is therefore hashed again behind four dots,
# which moves those bytes to where the hash keeps at least 40 bits.
_SHIFTED = sqlglot.parse_one(
    "CASE WHEN typeof(:value) = 'VARCHAR' AND strlen(CAST(:value AS TEXT)) > 8 THEN '....' || CAST(:value AS TEXT) END",
    read="duckdb",
)
# These two replace the casts between times with and without a zone. DuckDB's own casts go through a calendar, which is
# slow and is not needed for UTC.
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
    """The text of the parsed query in DuckDB's dialect. It changes `tree`, and raises if DuckDB lacks a feature."""
    tree = exp.paren(tree, copy=False)  # Only a node that has a parent can be replaced, so the root is given one.
    # Folded keys go first, because they could not be recognised once their TRIM and NORMALIZE were replaced.
    for nullif in list(tree.find_all(exp.Nullif)):
        _fold_quickly(nullif)
    for node in reversed(list(tree.walk())):
        if (other := _replacement(node)) is not None:
            node.replace(other)
    for join in list(tree.find_all(exp.Join)):
        _unnest_in_place(join)
    return str(tree.this.sql("duckdb", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE))


def _fold_quickly(node: exp.Nullif) -> None:
    """Replaces the node with _FOLDED, if it is the expression that `folded` of sql.py makes."""
    match node:
        case exp.Nullif(
            this=exp.Normalize(this=exp.Lower(this=exp.Trim(expression=exp.Parameter(name="blanks")) as trim)),
            expression=exp.Literal(name=""),
        ) if not trim.args.get("position"):
            # The copy makes each use of the text a node of its own, so that later rewrites reach all of them.
            node.replace(exp.replace_placeholders(_FOLDED, text=trim.this, blanks=trim.expression).copy())


def _unnest_in_place(join: exp.Join) -> None:
    """Turns `t CROSS JOIN UNNEST(t.array)` into a subquery that has the UNNEST in its select list.

    DuckDB stores every row of the table before it makes such a join, while the other form streams.
    """
    select, unnest = join.parent_select, join.this
    if not (select and isinstance(unnest, exp.Unnest) and join.kind == "CROSS" and select.args["joins"] == [join]):
        return
    table, [array] = select.args["from_"].this, unnest.expressions
    if isinstance(array, exp.Column) and array.table == table.alias_or_name and not unnest.args.get("offset"):
        each = exp.alias_(exp.Anonymous(this="unnest", expressions=[array]), unnest.alias_column_names[0])
        table.replace(exp.select("*", each).from_(table.copy()).subquery(array.table))
        join.pop()


def _replacement(node: exp.Expr) -> exp.Expr | None:
    """The expression to put in place of the node, or None to leave the node to sqlglot."""
    match node:
        case exp.DataType() if node.is_type(exp.DType.DECIMAL) and not node.expressions:
            # DuckDB's bare DECIMAL keeps three decimals; NUMERIC keeps nine.
            return exp.DataType.build("DECIMAL(38, 9)")
        case exp.Cast(this=exp.Column()) if type(node) is exp.Cast and node.to.this == exp.DType.TIMESTAMPTZ:
            return exp.replace_placeholders(_IN_UTC, value=node.this)
        case exp.Cast(this=exp.Column()) if type(node) is exp.Cast and node.to.this == exp.DType.TIMESTAMP:
            return exp.replace_placeholders(_WITHOUT_ZONE, value=node.this)
        case exp.Collate(expression=exp.Literal(name="")):
            # GoogleSQL's empty collation compares bytes, as DuckDB's collation C does.
            return exp.paren(exp.Collate(this=exp.paren(node.this), expression=exp.var("C")))
        case exp.IntDiv():
            # Some versions of sqlglot write DIV(a - b, c) as a - b // c.
            return exp.paren(exp.IntDiv(this=exp.paren(node.this), expression=exp.paren(node.expression)))
        case exp.Extract() if node.name.upper() == "DAYOFWEEK":
            # Sunday is 1 in GoogleSQL and 0 in DuckDB, which some versions of sqlglot overlook.
            return exp.paren(exp.Anonymous(this="dayofweek", expressions=[node.expression]) + 1)
        case exp.ArrayToString(this=exp.Array(expressions=[_, _, *_])) if not node.args.get("null"):
            # Both skip a NULL, and this spares DuckDB the making of a list for each row.
            return exp.Anonymous(this="concat_ws", expressions=[node.expression, *node.this.expressions])
        case exp.LowerHex(this=exp.SHA2Digest()):
            # DuckDB's function gives the hexadecimal digits already.
            return exp.Anonymous(this="sha256", expressions=[node.this.this])
        case exp.ByteLength(this=exp.Cast()) if node.this.is_type(exp.DType.TEXT):
            return exp.Anonymous(this="strlen", expressions=[node.this])
        case exp.Normalize():
            return exp.Anonymous(this="nfc_normalize", expressions=[node.this])
        case exp.Trim(expression=exp.Parameter(name="blanks")) if not node.args.get("position"):
            return exp.replace_placeholders(_GUARDED_TRIM, text=node.this, blanks=node.expression)
        case exp.In() if (unnest := node.args.get("unnest")) and isinstance(unnest.expressions[0], exp.Parameter):
            return exp.replace_placeholders(_AMONG, array=unnest.expressions[0], value=node.this)
        case exp.JSONFormat() if isinstance(node.this, exp.Column):
            return exp.replace_placeholders(_AS_JSON, value=node.this)
        case exp.FarmFingerprint() if struct := node.find(exp.Struct):
            # We fingerprint only TO_JSON_STRING(STRUCT(...)). DuckDB's own hash of the fields will do in its place,
            # because a fingerprint is never compared with one from the other warehouse.
            shifted = [exp.replace_placeholders(_SHIFTED, value=value) for value in struct.expressions]
            return exp.Anonymous(this="hash", expressions=[*struct.expressions, *shifted])
    return None
