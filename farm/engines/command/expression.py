"""Arithmetic over named numbers. It is parsed and walked, and never run as Python."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress

_LONGEST = 300
_UNARY: dict[type[ast.AST], Callable[[float], float]] = {ast.USub: operator.neg, ast.UAdd: operator.pos}
_BINARY: dict[type[ast.AST], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ALLOWED = "Use only names, numbers, + - * / and parentheses"


class Expression:
    """Raises ValueError for any text but arithmetic."""

    def __init__(self, text: str) -> None:
        text = " ".join(text.split())
        if len(text) > _LONGEST:
            raise ValueError(f"an expr may have {_LONGEST} characters. Name its parts under 'values'")
        try:
            # Python would take the rest for a comment, or warn about a string's escapes.
            if set(text) & set("#'\""):
                raise SyntaxError
            self._tree = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, MemoryError, RecursionError):
            raise ValueError(f"{text!r} is not arithmetic. {_ALLOWED}") from None
        self.names = tuple(dict.fromkeys(_names(self._tree)))

    def evaluate(self, values: Mapping[str, float]) -> float:
        """Raises ZeroDivisionError with the text of the divisor."""
        return _evaluate(self._tree, values)


def _names(node: ast.expr) -> list[str]:
    match node:
        case ast.Name(name):
            return [name]
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            return []
        case ast.UnaryOp(sign, operand) if type(sign) in _UNARY:
            return _names(operand)
        case ast.BinOp(left, sign, right) if type(sign) in _BINARY:
            before, after = _names(left), _names(right)
            if isinstance(sign, ast.Div) and not after and _evaluate(right, {}) == 0:
                raise ValueError(f"{ast.unparse(node)!r} always divides by zero. Change its divisor")
            return before + after
        case ast.Set([ast.Name(name)]):
            raise ValueError(f"an expr names a parameter without braces. Write {name} for {{{name}}}")
    raise ValueError(f"{ast.unparse(node)!r} is not arithmetic. {_ALLOWED}")


def _evaluate(node: ast.expr, values: Mapping[str, float]) -> float:
    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int() | float() as number):
            with suppress(OverflowError):
                return float(number)
            return math.inf
        case ast.UnaryOp(sign, operand):
            return _UNARY[type(sign)](_evaluate(operand, values))
    assert isinstance(node, ast.BinOp)
    left, right = _evaluate(node.left, values), _evaluate(node.right, values)
    if isinstance(node.op, ast.Div) and right == 0:
        raise ZeroDivisionError(ast.unparse(node.right))
    return _BINARY[type(node.op)](left, right)
