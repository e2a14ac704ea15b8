import pytest

from chalicelib.tools.builtin.calculator import evaluate
from chalicelib.tools.tool import ToolError


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("sqrt(144) + 3^2", 21),
        ("2 * 3^2", 18),
        ("-2^2", -4),
        ("2^-1", 0.5),
        ("2^64", 18446744073709551616),
        (" 17 × 23\n", 391),
        ("round(pi, 2)", 3.14),
        ("max(1, 7 % 4) / 2", 1.5),
        ("factorial(5)", 120),
    ],
)
def test_values(expression, value):
    assert repr(evaluate(expression)) == repr(value)


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1/0", "zero"),
        ("9^9^9", "too large"),
        ("1e308 * 10", "too large"),
        ("factorial(10^9)", "too large"),
        ("sqrt(-1)", "cannot be worked out"),
        ("(-8)^0.5", "cannot be worked out"),
        ("1 << 10^9", "cannot be worked out"),
        ("2 +", "cannot be worked out"),
        ("", "cannot be worked out"),
        ("sqrt", "cannot be worked out"),
        ("open(1)", "open"),
        ("'a' * 9", "Only numbers"),
        ("pi.real", "Only numbers"),
        ("1,000 + 1", "Only numbers"),
    ],
)
def test_errors_name_their_cause(expression, cause):
    with pytest.raises(ToolError, match=cause):
        evaluate(expression)
