"""Formulas, by way of formulaic. A formula is code: never take one from a stranger.

The right of ``~`` is an algebra of sets of terms, in which x*x is x. Whatever that algebra would
lose in silence is refused here. The left of ``~`` is arithmetic, as in R.

On the right, a number may stand in three places: inside a call, as in I(age / 10); as the whole
power of a sum of terms, as in (a + b)**2; and, if it is 0 or 1, added or subtracted outside all
brackets, where it removes or keeps the intercept.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

_SPLINE = "cr(x, df=3, constraints='center')"
# What to write instead, by a phrase of the error.
_HINTS = {
    "name 'offset'": "Name the column as offset= or exposure= instead.",
    "name 'factor'": "For categories write C(x).",
    "name 'relevel'": "For a reference level write C(x, contr.treatment('placebo')).",
    "name 'ns'": f"For a natural cubic spline write {_SPLINE}.",
    "name 'ifelse'": "Write np.where(condition, a, b).",
    "name 'cbind'": "Put the count of events on the left, and name its denominator as trials=.",
    "not defined": "A name must be a column (in backticks if it has a dot, a hyphen or a space), "
    "or a function such as np.sqrt.",
    "not callable": "A column has the name of a function that the formula calls. Rename it.",
    "Missing operator": "Put backticks round a column name that has spaces, as in `body weight`.",
    "invalid syntax": "Inside a function, write Python, with backticks round a column name such "
    "as `body weight` or `class`. For categories write C(x).",
}
# A term such as (1 + time | rat), whose left side may hold one more level of brackets.
_RANDOM_TERM = re.compile(r"\+?\s*(?<!\w)\(((?:[^()|]|\([^()]*\))+)\|\s*(\w[\w.]*)\s*\)")
_STRING_OR_NAME = re.compile(r""""[^"]*"|'[^']*'|`([^`]+)`""")


def as_python(code: str) -> str:
    """Replace each `quoted name` by an identifier that no other name has.

    formulaic would turn both `CD4 #` and `CD4 %` into CD4__, and mix the two up.
    """
    return _STRING_OR_NAME.sub(lambda m: f"_name_{m[1].encode().hex()}_" if m[1] else m[0], code)


def as_typed(code: str) -> str:
    """Undo :func:`as_python`."""
    return re.sub(r"_name_((?:[\da-f]{2})+)_", lambda m: f"`{bytes.fromhex(m[1]).decode()}`", code)


@contextmanager
def formula_errors(formula: object) -> Iterator[None]:
    """Turn formulaic's errors into a ValueError that says what to write."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    try:
        yield
    except (FormulaicError, SyntaxError, DataMismatchWarning) as error:
        cause = as_typed(str(error).splitlines()[0]).removesuffix("(<unknown>, line 1)").strip(". ")
        hint = next((hint for sign, hint in _HINTS.items() if sign in cause), "")
        raise ValueError(f"The formula {str(formula)!r} cannot be used: {cause}. {hint}") from error


@lru_cache(maxsize=64)
def parse(formula: str) -> tuple[Any, dict[str, bool]]:
    """Return the parsed formula, and the :func:`variables` of its right-hand side."""
    from formulaic import Formula
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos import tokenize

    parser, code = DefaultFormulaParser(), as_python(formula)
    with formula_errors(formula):
        tokens = list(tokenize(code))
        operators = [t.token if t.kind is t.Kind.OPERATOR else "" for t in tokens]
        tildes = [i for i, operator in enumerate(operators) if operator.startswith("~")]
        if len(tildes) != 1 or not tildes[0]:
            raise ValueError(f"The formula {formula!r} must have the form 'outcome ~ terms'.")
        if "|" in "".join(operators[tildes[0] :]):
            raise ValueError(f"The formula {formula!r} has a random effect. {_use_lmm(code)}")
        _refuse_numbers(tokens[tildes[0] :])
        if tildes[0] > 1:
            split = tokens[tildes[0]].source_start
            code = f"I({code[:split].strip()}) {code[split:]}"

        tokens = list(parser.get_tokens(code))
        for token in tokens:
            typed = as_typed(token.token)
            token.token = typed.strip("`") if token.kind is token.Kind.NAME else typed
        tree = parser.get_ast_from_tokens(tokens, context={})
        _refuse_lost_terms(tree)
        parsed: Any = Formula(parser.get_terms_from_ast(tree, context={}))

    for factor in factors([*parsed.lhs, *parsed.rhs], "python"):
        _refuse_r_arithmetic(factor.expr)
    for term in map(str, parsed.rhs if "1" in parsed.rhs else []):
        if re.fullmatch(r"c[rsc]\([^:]*\)", term) and "constraints" not in term:
            raise ValueError(f"{term} includes a second intercept. Write it as {_SPLINE}.")
    return parsed, variables(parsed.rhs)


def _use_lmm(code: str) -> str:
    """Turn lme4's way to write a random effect into a call of :func:`lmm`, if there is one."""
    terms, rest = _RANDOM_TERM.findall(code), _RANDOM_TERM.sub("", code)
    if len(terms) != 1 or re.search(r"(?<![\w)])\([^()]*\|", rest):
        return (
            "eiv.lmm fits one grouping factor, whose effects are all correlated. If the factors "
            "are nested, give the outermost as groups=: the standard errors allow for the rest. "
            "For crossed factors, use R's lme4, or vc_formula in statsmodels' MixedLM."
        )
    fixed = re.sub(r"~\s*(\+|$)", lambda m: "~" if m[1] else "~ 1", " ".join(rest.split()))
    random, groups = (as_typed(part).strip() for part in terms[0])
    return (
        f'Use eiv.lmm("{as_typed(fixed)}", data, groups="{groups.strip("`")}", random="{random}"). '
        "For eiv.gee, give that formula and groups=."
    )


def _refuse_numbers(tokens: list[Any]) -> None:
    """Refuse a number, or a dot, that breaks the rule above. The tokens start at the tilde."""
    texts, depth = [t.token for t in tokens] + ["+"], 0
    for before, token, after in zip(texts, tokens[1:], texts[2:], strict=False):
        depth += (token.token in ("(", "[")) - (token.token in (")", "]"))
        if token.token == ".":
            raise ValueError("A formula cannot use . for the other columns. Write them out.")
        is_alone = not depth and not before.strip("~+-") and not after.strip("+-")
        allowed = "[1-9]" if before in ("**", "^") else "[01]" if is_alone else ""
        if token.kind is token.Kind.VALUE and not re.fullmatch(allowed, token.token):
            raise ValueError(
                f"On the right of ~, operators combine terms, so {token.token} is not used as a "
                "number. Put arithmetic inside I(), as in I(age / 10) or arm * I(visit - 1). To "
                "remove the intercept, end the formula with - 1, outside all brackets."
            )


def _refuse_lost_terms(tree: Any) -> None:
    """Refuse a power, product or difference that the algebra of terms would ignore."""
    nodes = [tree]
    for node in nodes:
        nodes += getattr(node, "args", [])
        symbol = node.operator.symbol if len(getattr(node, "args", [])) == 2 else ""
        if symbol not in ("**", "^", "*", ":", "-"):
            continue
        left, right = ([t for t in side.to_terms() if t != "1"] for side in node.args)
        if symbol == "-":
            if right and not set(left) & set(right):
                raise ValueError(
                    f"On the right of ~ a minus sign removes a term, but {right[0]} is not among "
                    f"the terms before it. To subtract, use I(), as in I(x - {right[0]})."
                )
            continue
        if symbol in ("**", "^"):
            squared = {f.expr for f in left[0].factors} if len(left) == 1 else set()
        else:
            ours, theirs = ({f.expr for t in side for f in t.factors} for side in (left, right))
            squared = ours & theirs if 1 in (len(left), len(right)) else set()
        if squared:
            name = min(squared)
            name = name if name.isidentifier() or name.endswith(")") else f"`{name}`"
            raise ValueError(
                f"In a formula, {name} crossed with itself is just {name}, so the power would be "
                f"lost. For its square write I({name}**2)."
            )


def _refuse_r_arithmetic(code: str) -> None:
    """Refuse the two operators that mean one thing in R and another in Python."""
    for node in _nodes(code):
        if not isinstance(node, ast.BinOp):
            continue
        on_conditions = isinstance(node.left, ast.Compare) and isinstance(node.right, ast.Compare)
        if isinstance(node.op, ast.BitXor) and not on_conditions:
            power = code.replace(" ^ ", "**")
            raise ValueError(f"In {code}, Python does not read ^ as a power. Write {power}.")
        if isinstance(node.op, ast.Add) and on_conditions:
            raise ValueError(
                f"In {code}, Python reads + between two conditions as 'or'. To count them, write "
                "1 * (a > 0) + (b > 0); for 'or', write |."
            )


@lru_cache(maxsize=256)
def _nodes(code: str) -> list[ast.AST]:
    return list(ast.walk(ast.parse(as_python(code), mode="eval")))


def factors(terms: Any, kind: str) -> list[Any]:
    """Return the factors that are a bare name (``"lookup"``) or an expression (``"python"``)."""
    return [factor for term in terms for factor in term.factors if factor.eval_method.value == kind]


def variables(terms: Any) -> dict[str, bool]:
    """Return the names that these terms may read and, for each, whether it is always C(name)."""
    found: dict[str, bool] = {}
    for factor in (factor for term in terms for factor in term.factors):
        for name in names_in(factor):
            found[name] = found.get(name, True) and is_declared_categorical(factor)
    return found


def is_declared_categorical(factor: Any) -> bool:
    """Return whether a factor is C(name), with or without options."""
    return bool(re.fullmatch(r"C\((`[^`]*`|\w+)(,.*)?\)", factor.expr))


def names_in(factor: Any) -> list[str]:
    """Return the names that a factor may read from the table."""
    if factor.eval_method.value != "python":
        return [factor.expr] if factor.eval_method.value == "lookup" else []
    nodes = _nodes(factor.expr)
    calls = {node.func: node.args for node in nodes if isinstance(node, ast.Call)}
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and node not in calls:
            names.add(as_typed(node.id).strip("`"))
        elif isinstance(node, ast.Name) and node.id == "Q":  # patsy's way to quote a name
            names.update(str(arg.value) for arg in calls[node] if isinstance(arg, ast.Constant))
    return sorted(names)
