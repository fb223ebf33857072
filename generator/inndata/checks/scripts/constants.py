"""Works out the values that a script spells out, without running it."""

import ast
from collections import Counter
from functools import cached_property
from typing import Any

from inndata.checks.scripts.parsing import Script

_DEEPEST = 8  # real values are simpler, and names can form a cycle
_MOST_STEPS = 20_000  # names that repeat each other could otherwise multiply the work
_LONGEST_TEXT = 1024
_CHANGING_METHODS = frozenset(
    {
        "append",
        "extend",
        "insert",
        "remove",
        "pop",
        "popitem",
        "clear",
        "update",
        "add",
        "discard",
        "setdefault",
    }
)


class UnknownValueError(Exception):
    """The value is decided only when the script runs."""


class Constants:
    """Knows expressions that are built from literals, and from names that get a value only once."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._steps = 0

    @cached_property
    def _values(self) -> dict[str, ast.expr]:
        script = self._script
        changes = Counter(node.id for node, _ in script.nodes(ast.Name) if isinstance(node.ctx, ast.Store))
        for function, _ in script.nodes(ast.FunctionDef):
            arguments = function.args
            changes.update(
                arg.arg for arg in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
            )
        for call, _ in script.nodes(ast.Call):
            if isinstance(call.func, ast.Attribute) and call.func.attr in _CHANGING_METHODS:
                changes[_variable_of(call.func.value)] += 1
        for item, _ in script.nodes(ast.Subscript):
            if not isinstance(item.ctx, ast.Load):
                changes[_variable_of(item)] += 1
        assigned = [(target, node.value) for node, _ in script.nodes(ast.Assign) for target in node.targets]
        assigned += [(node.target, node.value) for node, _ in script.nodes(ast.AnnAssign) if node.value]
        return {
            target.id: value
            for target, value in assigned
            if isinstance(target, ast.Name) and changes[target.id] == 1
        }

    def value_of(self, node: ast.expr) -> Any:
        """Return the value, with a list for a tuple or a set. Raise UnknownValueError if it is not known."""
        self._steps = 0
        return self._evaluate(node, 0)

    def text_of(self, node: ast.expr) -> str | None:
        try:
            value = self.value_of(node)
        except UnknownValueError:
            return None
        return value if isinstance(value, str) else None

    def start_of(self, node: ast.expr, depth: int = 0) -> str:
        """Return as much as is known of the start of a text, such as `a/` for f"a/{name}"."""
        if (whole := self.text_of(node)) is not None or depth > _DEEPEST:
            return whole or ""
        start = ""
        for part in self._parts_of(node) or ():
            if (text := self.text_of(part)) is None:
                return start + self.start_of(part, depth + 1)
            start += text
        return start

    def _parts_of(self, node: ast.expr) -> list[ast.expr] | None:
        """Return the expressions whose values are joined to give this one."""
        match node:
            case ast.Name(id=name) if name in self._values:
                return [self._values[name]]
            case ast.FormattedValue(value=value):
                return [value]
            case ast.JoinedStr(values=values):
                return values
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return [left, right]
        return None

    def _evaluate(self, node: ast.expr | None, depth: int) -> Any:
        self._steps += 1
        if node is None or depth > _DEEPEST or self._steps > _MOST_STEPS:
            raise UnknownValueError
        match node:
            case ast.Constant(value=value):
                return value
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
                return -number
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return [self._evaluate(item, depth + 1) for item in items]
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                return {str(self._evaluate(key, depth + 1)): self._evaluate(v, depth + 1) for key, v in pairs}
        parts = [self._evaluate(part, depth + 1) for part in self._parts_of(node) or ()]
        if len(parts) == 1 and isinstance(node, ast.Name):
            return parts[0]
        if parts and all(isinstance(part, str) for part in parts):
            return "".join(parts)[:_LONGEST_TEXT]
        if isinstance(node, ast.BinOp) and parts and all(isinstance(part, list) for part in parts):
            return parts[0] + parts[1]
        raise UnknownValueError


def _variable_of(node: ast.expr) -> str:
    """Return `columns` for columns["a"]["b"]."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
