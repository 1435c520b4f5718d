"""The stand-in's tables, and the little CQL that it knows. It refuses any other, and what Cassandra would."""

import operator
import pickle
import re
import uuid
from dataclasses import dataclass, field, replace

from cassandra.murmur3 import murmur3

from consistencia_assets_tests.support.cassandra_wire import CqlError, integer, short, split, value

NAME = r'(?:"(?:[^"]|"")+"|\w+)'
TABLE = rf"({NAME}\.{NAME})"
_CONDITION = rf"(?i)(?:token\(([^)]*)\)|({NAME}))\s*(<=|>=|<|>|=)\s*(\?|-?\d+|'(?:[^']|'')*')\s*(?:AND\s+(?=\S)|$)"
_OPERATORS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">=": operator.ge, ">": operator.gt}
_SIZES = {"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8, "timestamp": 8}


def name_of(typed):
    return typed[1:-1].replace('""', '"') if typed.startswith('"') else typed.lower()


def table_name(typed):
    return tuple(map(name_of, re.findall(NAME, typed)))


def columns_of(text):
    return {
        name_of(name): one for name, one in (re.fullmatch(rf"({NAME}) (.+)", part).groups() for part in split(text))
    }


def syntax_error(cql):
    return CqlError(f"no viable alternative at input '{cql[:40]}'", 0x2000)


@dataclass
class Table:
    columns: dict
    partition_key: list
    clustering_key: list = field(default_factory=list)
    # Each partition's rows by their clustering key. A row is the bytes of each column.
    partitions: dict = field(default_factory=dict)
    id: bytes = field(default_factory=lambda: uuid.uuid4().bytes)
    is_compact: bool = False

    def key_of(self, row):
        parts = [row[name] for name in self.partition_key]
        if sum(map(len, parts)) > 65535 or parts == [b""]:
            raise CqlError("Key may not be empty, or longer than 65535 bytes")
        key = parts[0] if len(parts) == 1 else b"".join(short(len(part)) + part + b"\0" for part in parts)
        return murmur3(key), key

    def insert(self, row):
        if any(row.get(name) is None for name in self.partition_key + self.clustering_key):
            raise CqlError("Invalid null value in the primary key")
        self.partitions.setdefault(self.key_of(row), {})[tuple(row[name] for name in self.clustering_key)] = row
        return self

    def type_of(self, name):
        if name not in self.columns:
            raise CqlError(f"Undefined column name {name}")
        return self.columns[name]


def system_table(*rows, key, **types):
    table = Table({name: "text" for row in rows for name in row} | types, key[:1], key[1:])
    for row in rows:
        table.insert({name: one.encode() if isinstance(one, str) else one for name, one in row.items()})
    return table


def schema_table(name, tables):
    if name == "tables":
        rows = [
            {"keyspace_name": space, "table_name": name, "id": one.id, "flags": _flags(one)}
            for (space, name), one in tables.items()
        ]
        types = {"keyspace_name": "text", "table_name": "text", "id": "uuid", "flags": "frozen<set<text>>"}
        return system_table(*rows, key=["keyspace_name", "table_name"], **types)
    rows = []
    for (space, name), table in tables.items():
        table = _as_the_schema_lists_it(table)
        for column, declared in table.columns.items():
            keys = {"partition_key": table.partition_key, "clustering": table.clustering_key}
            kind, position = next(((k, one.index(column)) for k, one in keys.items() if column in one), ("regular", -1))
            place = {"keyspace_name": space, "table_name": name, "column_name": column}
            rows.append({**place, "type": declared, "kind": kind, "position": integer(position)})
    return system_table(*rows, key=["keyspace_name", "table_name", "column_name"], position="int")


def _flags(table):
    flags = [b"compound"]
    if table.is_compact:
        flags = [b"dense"] * bool(table.clustering_key) + [b"compound"] * (len(table.clustering_key) > 1)
    return integer(len(flags)) + b"".join(map(value, flags))


def _as_the_schema_lists_it(table):
    """With the columns that COMPACT STORAGE hides from CQL."""
    if table.is_compact and not table.clustering_key:
        return replace(table, columns={**table.columns, "column1": "text", "value": "blob"}, clustering_key=["column1"])
    if table.is_compact and len(table.columns) == len(table.partition_key + table.clustering_key):
        return replace(table, columns={**table.columns, "value": "empty"})
    return table


class Select:
    PATTERN = re.compile(rf"(?is)SELECT (.+?) FROM {TABLE}(?: WHERE (.+?))?( ALLOW FILTERING)?")

    def __init__(self, table, selected, where, allows_filtering):
        if not re.fullmatch(rf"{NAME}(, {NAME})*|\*", selected):
            raise syntax_error(selected)
        names = table.columns if selected == "*" else map(name_of, split(selected))
        self.table, self.columns = table, [(name, table.type_of(name)) for name in names]
        # Each is a column or None for the token, its type, an operator, and a term.
        self.conditions = []
        while where:
            if not (found := re.match(_CONDITION, where)):
                raise syntax_error(where)
            if found[1] and list(map(name_of, split(found[1]))) != table.partition_key:
                raise CqlError("The token function arguments must be in the partition key order")
            name = found[2] and name_of(found[2])
            self.conditions.append((name, table.type_of(name) if name else "bigint", found[3], found[4]))
            where = where[found.end() :]
        self.markers = [(name or "token", one) for name, one, _, term in self.conditions if term == "?"]
        self._validate(allows_filtering)

    def _validate(self, allows_filtering):
        named = [name for name, *_ in self.conditions]
        self.equal = {name for name, _, sign, _ in self.conditions if sign == "="}
        if any(named.count(name) > 1 for name in self.equal):
            raise CqlError("A column cannot be restricted by more than one relation if it includes an Equal")
        if None in named and set(named) & set(self.table.partition_key):
            raise CqlError("Columns cannot be restricted by both a normal relation and a token relation")
        restricted, key = set(named) - {None}, self.table.partition_key + self.table.clustering_key
        is_prefix = restricted == self.equal == set(key[: max(len(restricted), len(self.table.partition_key))])
        if restricted and not (is_prefix or allows_filtering):
            raise CqlError("Cannot execute this query as it might involve data filtering. Use ALLOW FILTERING")

    def page(self, values, size, state):
        """Its rows, and the state from which the next page starts."""
        given, table = iter(values), self.table
        terms = [next(given) if term == "?" else _literal(one, term) for _, one, _, term in self.conditions]
        for (_, one, _, _), term in zip(self.conditions, terms, strict=True):
            if (one == "timeuuid" and term[6] >> 4 != 1) or (one == "ascii" and not term.isascii()):
                raise CqlError(f"Invalid {one} {term}")
        keys = table.partitions
        if self.equal >= set(table.partition_key):
            keys = keys.keys() & {
                table.key_of({one[0]: term for one, term in zip(self.conditions, terms, strict=True)})
            }
        tests = [
            (n, t, _OPERATORS[s], _ordered(t, term)) for (n, t, s, _), term in zip(self.conditions, terms, strict=True)
        ]
        for _, _, holds, term in (test for test in tests if test[0] is None):
            keys = [key for key in keys if holds(key[0], term)]
        after, rows = pickle.loads(state) if state else (), []
        for key in sorted(keys):
            for clustering, row in sorted(table.partitions[key].items()):
                is_met = all(
                    row.get(n) is not None and holds(_ordered(t, row[n]), term) for n, t, holds, term in tests if n
                )
                if (key, clustering) > after and is_met:
                    rows.append(row)
                    if len(rows) == size:
                        return rows, pickle.dumps((key, clustering))
        return rows, None


def _literal(type_name, term):
    if type_name == "text" and term.startswith("'"):
        return term[1:-1].replace("''", "'").encode()
    if type_name in _SIZES and not term.startswith("'"):
        return int(term).to_bytes(_SIZES[type_name], signed=True)
    raise CqlError(f"Invalid constant ({term}) for type {type_name}")


def _ordered(type_name, data):
    return int.from_bytes(data, signed=True) if type_name in _SIZES else data
