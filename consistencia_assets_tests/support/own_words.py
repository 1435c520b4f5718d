"""Finds, in the syntax tree of the source, what goes into a message without being known to be our own words.

It follows local variables, parameters and the results of the package's own functions. Whatever it cannot follow is
reported, so a new kind of value is refused until someone wraps it in `foreign` or vouches for it.
"""

import ast
import re
from collections import defaultdict

FUNCTIONS = (ast.FunctionDef, ast.Lambda)
# Their results are marked, or are numbers, times of our own clock or error codes.
SAFE_CALLS = {
    *("describe", "own_words", "with_pointer", "safe_error", "error_code", "kind_of"),
    *("len", "round", "sum", "show", "zone_label"),
}
# Their results are as safe as their arguments and, for a method, as what it is called on.
PASSING_CALLS = {
    *("str", "sorted", "list", "set", "min", "filter"),
    *("defuse_markup", "escape_controls", "redact", "for_the_ui"),
    *("join", "upper", "lower", "strip", "rstrip", "replace", "removeprefix", "items", "values", "enumerate"),
}
TEXTS = {"str", "str | None", "Iterator[str]"}
LOG_LEVELS = {"debug", "info", "warning", "error", "critical"}


def called(node):
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


class Source:
    """`files` has each module's text by its path. `names` are the attributes, keys and parameters that hold no data."""

    def __init__(self, files, names):
        self.names, self.places, self.parents = names, {}, {}
        self.functions, self.calls, self.bases = defaultdict(list), defaultdict(list), {}
        for path, text in files.items():
            for node in ast.walk(ast.parse(text)):
                self.places[node] = path
                self.parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
                if isinstance(node, ast.FunctionDef):
                    owner = self.parents[node].name if node.name == "__init__" else node.name
                    self.functions[owner].append(node)
                elif isinstance(node, ast.Call):
                    self.calls[called(node)].append(node)
                elif isinstance(node, ast.ClassDef):
                    self.bases[node.name] = [ast.unparse(base) for base in node.bases]

    def unvouched(self):
        """Each as "path: expression"."""
        self.followed, found = {}, set()
        for part in self._messages():
            found |= {f"{self.places[node]}: {ast.unparse(node)}" for node in self._suspects(part)}
        return found

    def _is_our_error(self, name):
        return name == "ConsistenciaError" or any(map(self._is_our_error, self.bases.get(name, ())))

    def _messages(self):
        for name, calls in list(self.calls.items()):
            for call in calls:
                is_logged = name in LOG_LEVELS and ast.unparse(call.func).endswith(f"log.{name}")
                owner = next((one.name for one in self._around(call) if isinstance(one, ast.ClassDef)), None)
                is_error = self._is_our_error(owner if name == "__init__" else name)
                # A file's row keeps its `problem`, which becomes the message of an error later.
                yield from (one.value for one in call.keywords if one.arg == "problem")
                if is_error or is_logged or name in ("announce", "Failure", "SkipReason", "Cause"):
                    yield from call.args[:1] if name == "Failure" else call.args
                    yield from (one.value for one in call.keywords if one.arg in ("remedy", "text", "description"))

    def _around(self, node):
        while node := self.parents.get(node):
            yield node

    def _suspects(self, node):
        if node not in self.followed:
            self.followed[node] = []
            parts = self._parts(node)
            found = [node] if parts is None else [one for part in parts for one in self._suspects(part)]
            # A variable that was computed in an unknown way is reported by its own name, which says more.
            is_opaque = any(not isinstance(one, ast.Name | ast.Attribute | ast.Subscript) for one in found)
            self.followed[node] = [node] if is_opaque and isinstance(node, ast.Name) else found
        return self.followed[node]

    def _parts(self, node):
        """The expressions that the node's text comes from, or None if that is not known."""
        match node:
            case ast.Constant() | ast.Compare():
                return []
            # Only a number or a time can take such a format.
            case ast.FormattedValue(format_spec=ast.JoinedStr() as spec) if re.search("[,dgf%]", ast.unparse(spec)[1:]):
                return []
            case ast.FormattedValue(value) | ast.Starred(value) | ast.NamedExpr(_, value):
                return [value]
            case ast.JoinedStr(parts) | ast.BoolOp(_, parts) | ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return parts
            case ast.Dict(_, values):
                return values
            case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
                return [left, right]
            case ast.GeneratorExp(element) | ast.ListComp(element) | ast.SetComp(element):
                return [element]
            case ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
                return [] if name in self.names or name.isupper() else None
            case ast.Subscript(value):
                return [value]
            case ast.Name(name):
                return [] if name.isupper() else self._of_variable(node)
            case ast.Call():
                return self._of_call(node)
        return None

    def _of_call(self, call):
        name = called(call)
        if name == "foreign":
            return [*call.args[1:], *(one.value for one in call.keywords)]
        if name == "count_of":  # It formats its first argument as a number, which would fail for text.
            return call.args[1:]
        if name in SAFE_CALLS or name in self.names:
            return []
        if name in PASSING_CALLS:
            is_on_text = isinstance(call.func, ast.Attribute) and name != "redact"
            return [*call.args, call.func.value] if is_on_text else call.args
        functions = self._nearest(self.functions[name], call)
        if not functions or not all(one.returns and ast.unparse(one.returns) in TEXTS for one in functions):
            return None
        ends = [one for function in functions for one in ast.walk(function) if isinstance(one, ast.Return | ast.Yield)]
        return [end.value for end in ends if end.value] or None

    def _nearest(self, nodes, to):
        return [node for node in nodes if self.places[node] == self.places[to]] or nodes

    def _of_variable(self, node):
        for function in (one for one in self._around(node) if isinstance(one, FUNCTIONS)):
            given = [self._given_to(node.id, one) for one in ast.walk(function)]
            given = [one for one in given if one is not False]
            if node.id in [one.arg for one in (*function.args.args, *function.args.kwonlyargs)]:
                given.append([] if node.id in self.names else self._passed_as(node.id, function))
            if given:
                return None if None in given else [value for values in given for value in values]
        return None

    def _given_to(self, name, node):
        """The values that the node gives the variable, None if they are not known, or False if it gives none."""
        match node:
            case ast.ExceptHandler(kinds, caught) if caught == name:
                kinds = kinds.elts if isinstance(kinds, ast.Tuple) else [kinds]
                return [] if all(self._is_our_error(ast.unparse(kind)) for kind in kinds) else None
            case ast.Name(assigned, ast.Store()) if assigned == name:
                parent = self.parents[node]
                if isinstance(parent, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.NamedExpr) and parent.value:
                    return [parent.value]
                holder = self.parents[parent]
                if isinstance(holder, ast.Assign) and isinstance(holder.value, ast.Tuple):
                    return [holder.value.elts[parent.elts.index(node)]]
                return [] if name in self.names else None
        return False

    def _passed_as(self, name, function):
        if isinstance(function, ast.Lambda):
            return None
        if function.name == "__init__" and self._is_our_error(self.parents[function].name):
            return []  # The arguments of every error are checked where it is made.
        [parameter] = [one for one in (*function.args.args, *function.args.kwonlyargs) if one.arg == name]
        if (declared := ast.unparse(parameter.annotation or parameter)) not in TEXTS:
            return [] if declared in ("int", "int | None", "bool") else None
        owner = self.parents[function].name if function.name == "__init__" else function.name
        calls = [call for call in self.calls[owner] if function in self._nearest(self.functions[owner], call)]
        positional = [one.arg for one in function.args.args if one.arg not in ("self", "cls")]
        values = [one.value for call in calls for one in call.keywords if one.arg == name]
        if name in positional:
            values += [one for call in calls for one in call.args[positional.index(name) :][:1]]
        return values if calls else None
