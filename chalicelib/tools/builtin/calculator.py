"""Arithmetic, which models get wrong."""

import ast
import math
import operator
from collections.abc import Callable

from pydantic import BaseModel, Field, JsonValue

from chalicelib.tools.decorator import tool
from chalicelib.tools.tool import ToolError

NODES = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, ast.operator, ast.UAdd, ast.USub)
SYMBOLS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "π": "pi", "\n": " "})
MATH = "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh floor ceil degrees radians gcd"


class Sum(BaseModel):
    expression: str = Field(max_length=1000, description="Such as sqrt(144) + 3^2. Angles are in radians.")


def _power(base: float, exponent: float) -> float:
    estimate = math.pow(base, exponent)  # overflows at once, where whole numbers would be worked on for minutes
    return base**exponent if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0 else estimate


def _factorial(number: int) -> int:
    if number > 170:
        raise OverflowError
    return math.factorial(number)


def _round(number: float, digits: int = 0) -> float:
    return round(number, max(-400, min(digits, 400)))


FUNCTIONS: dict[str, Callable[..., object]] = {name: getattr(math, name) for name in MATH.split()}
FUNCTIONS |= {"ln": math.log, "abs": abs, "min": min, "max": max, "round": _round, "pow": _power}
FUNCTIONS |= {"factorial": _factorial}
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def evaluate(expression: str) -> float:
    from simpleeval import InvalidExpression, SimpleEval

    source = expression.translate(SYMBOLS).strip()
    try:
        tree = ast.parse(source, mode="eval")
        for node in ast.walk(tree):
            if not (isinstance(node, NODES) or (isinstance(node, ast.Constant) and type(node.value) in (int, float))):
                raise ToolError("Only numbers, + - * / % ^, brackets and functions such as sqrt are understood.")
        value = SimpleEval(OPERATORS, FUNCTIONS, {"pi": math.pi, "e": math.e}).eval(source, tree.body)
        if not math.isfinite(value):
            raise OverflowError
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero.") from None
    except OverflowError:
        raise ToolError("The result is too large: numbers end at about 1.8e308.") from None
    except (SyntaxError, InvalidExpression, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise ToolError(f"The expression cannot be worked out: {error}") from None
    return int(value) if value == int(value) and abs(value) < 2**53 else value


@tool(repeatable=True, contained=True, input_model=Sum, input_schema=Sum.model_json_schema())
async def calculator(given: Sum) -> JsonValue:
    """Works out an arithmetic expression exactly."""
    return {"value": evaluate(given.expression)}
