"""Compiles the task language into functions of named quantities, by walking a whitelist of Python's syntax."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from bfm_ros.arrays import Array
from bfm_ros.errors import PromptError, suggest
from bfm_ros.model.manifest import NamedTask
from bfm_ros.prompts import advice, syntax
from bfm_ros.prompts.functions import FUNCTIONS
from bfm_ros.prompts.terms import Call, Comparison, Constant, Function, Quantity, Term

MAX_TERMS = 1000  # numbers, names and operations, with named tasks written out
MAX_NUMBER = 1e30

Scope = Mapping[str, Callable[[], Term]]  # an argument compiles at each use, so that MAX_TERMS bounds the work

_HYPHENATED = re.compile(r"(?<![\w.])[a-z]\w*(?:-+[\w.]+)+")
_OPERATORS: dict[type, tuple[str, Callable[..., Array]]] = {
    ast.Add: ("+", np.add),
    ast.Sub: ("-", np.subtract),
    ast.Mult: ("*", np.multiply),
    ast.Div: ("/", np.divide),
    ast.Pow: ("**", np.power),
    ast.UAdd: ("+", np.positive),
    ast.USub: ("-", np.negative),
}
_SIGNS: dict[type, str] = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}


@dataclass(frozen=True)
class Expression:
    """A compiled expression. Calling it gives its value in each state."""

    text: str
    quantities: tuple[str, ...]  # those that it reads
    tasks: dict[str, NamedTask]  # those that it calls
    term: Term

    @property
    def reads_states(self) -> bool:
        """Whether it is a function that reads more of `Quantities` than their names."""
        return isinstance(self.term, Function) and self.term.reads_states

    def __call__(self, quantities: Mapping[str, Array]) -> Array:
        """The values (states,), which are NaN or infinite where the arithmetic makes them so."""
        with np.errstate(all="ignore"):
            return self.term(quantities)


class Language:
    """The language over one robot's quantities and named tasks. Names match in any letter case.

    A bundle may keep a published benchmark's names, such as `move-ego-0-2`. Those tasks take no arguments.
    """

    def __init__(self, quantities: Iterable[str], tasks: Mapping[str, NamedTask]) -> None:
        self.quantities = {name.lower(): name for name in quantities}
        self.tasks = {name.lower(): task for name, task in tasks.items()}

    def compile(self, text: str, max_terms: int = MAX_TERMS) -> Expression:
        """Raises `PromptError` with the cause. For plain English it also offers the nearest tasks."""
        text = _HYPHENATED.sub(self._spell_out, syntax.tidy(text))
        compiler = _Compiler(self, max_terms)
        try:
            with np.errstate(all="ignore"):
                term = compiler.visit(syntax.parse(text), {}, depth=0)
        except PromptError as error:
            known = text in (*self.tasks, *FUNCTIONS) or advice.for_name(text, self.quantities)
            if advice.is_english(text) and not known:
                raise PromptError(advice.for_english(text, self.tasks, self.quantities)) from error
            raise
        return Expression(text, tuple(compiler.reads), compiler.calls, term)

    def accepts(self, text: str) -> bool:
        """Whether `text` compiles. It spends no time on suggestions, which cost as much as there are names."""
        try:
            text = _HYPHENATED.sub(self._spell_out, syntax.tidy(text))
            with np.errstate(all="ignore"):
                _Compiler(self, MAX_TERMS, suggests=False).visit(syntax.parse(text), {}, depth=0)
        except PromptError:
            return False
        return True

    def _spell_out(self, name: re.Match[str]) -> str:
        return f"({syntax.tidy(self.tasks[name[0]].reward)})" if name[0] in self.tasks else name[0]


class _Compiler:
    def __init__(self, language: Language, max_terms: int, suggests: bool = True) -> None:
        self.suggests = suggests
        self.language = language
        self.max_terms = max_terms
        self.terms = 0
        self.calls: dict[str, NamedTask] = {}
        self.reads: dict[str, None] = {}  # an ordered set

    def visit(self, node: ast.expr, scope: Scope, depth: int) -> Term:
        if depth > syntax.MAX_DEPTH:
            raise syntax.too_deep()
        self.terms += 1
        if self.terms > self.max_terms:
            raise PromptError(f"the expression has more than the limit of {self.max_terms:,} terms, tasks included")

        def visit_all(*children: ast.expr) -> tuple[Term, ...]:
            return tuple(self.visit(child, scope, depth + 1) for child in children)

        match node:
            case ast.Constant(value=int() | float() as value):
                return _constant(value)
            case ast.Name(id=name) if name in scope:
                return scope[name]()
            case ast.Name(id=name) if name in self.language.tasks or name in FUNCTIONS:
                return self._call(name, [], {}, scope, depth)
            case ast.Name() | ast.Attribute(value=ast.Name()):
                return self._quantity(ast.unparse(node), scope)
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _folded(Call(*_OPERATORS[type(node.op)], visit_all(node.operand)))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _folded(Call(*_OPERATORS[type(node.op)], visit_all(node.left, node.right)))
            case ast.Compare() if all(type(op) in _SIGNS for op in node.ops):
                signs = tuple(_SIGNS[type(op)] for op in node.ops)
                return _folded(Comparison(signs, visit_all(node.left, *node.comparators)))
            case ast.Call(func=ast.Name(id=name)):
                keywords = {keyword.arg or "**": keyword.value for keyword in node.keywords}
                if len(keywords) < len(node.keywords):
                    raise PromptError(f"{name} is given the same argument twice")
                return self._call(name, node.args, keywords, scope, depth)
        raise PromptError(
            f"{_describe(node)} is not part of the task language, which has numbers, names, calls, comparisons "
            "and + - * / **. Combine tasks with *"
        )

    def _quantity(self, name: str, scope: Scope) -> Term:
        if name not in self.language.quantities:
            remedy = self._remedy(name, self.language.quantities, self.language.tasks, scope)
            raise PromptError(f"unknown name '{name}'. {remedy}")
        key = self.language.quantities[name]
        self.reads[key] = None
        return Quantity(key)

    def _remedy(self, name: str, *valid: Iterable[str]) -> str:
        if not self.suggests:
            return ""
        return advice.for_name(name, self.language.quantities) or suggest(name, chain(*valid))

    def _call(self, name: str, args: list[ast.expr], keywords: dict[str, ast.expr], scope: Scope, depth: int) -> Term:
        if name in self.language.tasks:
            return self._call_task(name, args, keywords, scope, depth)
        if name not in FUNCTIONS:
            raise PromptError(
                f"unknown task or function '{name}'. {self._remedy(name, self.language.tasks, FUNCTIONS)}"
            )
        nodes = _bind(name, inspect.signature(FUNCTIONS[name]), args, keywords).args
        return _folded(Call(name, FUNCTIONS[name], tuple(self.visit(node, scope, depth + 1) for node in nodes)))

    def _call_task(
        self, name: str, args: list[ast.expr], keywords: dict[str, ast.expr], scope: Scope, depth: int
    ) -> Term:
        task = self.language.tasks[name]
        self.calls[name] = task
        given = _bind(name, signature(task), args, keywords).arguments
        text = syntax.tidy(task.reward)
        inner = {}
        for parameter, default in ((key.lower(), value) for key, value in task.parameters.items()):
            if isinstance(default, list):
                text = text.replace(f"{{{parameter}}}", _choice(parameter, given.get(parameter), default))
            elif parameter in given:
                inner[parameter] = partial(self.visit, given[parameter], scope, depth + 1)
            else:
                inner[parameter] = partial(_constant, default)
        return self.visit(syntax.parse(text), inner, depth + 1)


def signature(task: NamedTask) -> inspect.Signature:
    """A named task's parameters and their defaults, as those of a function."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    defaults = {name.lower(): value[0] if isinstance(value, list) else value for name, value in task.parameters.items()}
    return inspect.Signature([inspect.Parameter(name, kind, default=value) for name, value in defaults.items()])


def _bind(name: str, form: inspect.Signature, args: list[Any], keywords: dict[str, Any]) -> inspect.BoundArguments:
    try:
        return form.bind(*args, **keywords)
    except TypeError as error:
        usage = ", ".join(str(p.replace(annotation=p.empty)) for p in form.parameters.values())
        remedy = advice.for_call(name, form, args, keywords)
        raise PromptError(f"wrong arguments for {name}({usage}): {error}. {remedy}") from error


def _choice(parameter: str, node: ast.expr | None, choices: list[str]) -> str:
    words = [choice.lower() for choice in choices]
    match node:
        case None:
            return words[0]
        case ast.Constant(value=str() as word) | ast.Name(id=word) if word.strip() in words:
            return word.strip()
    raise PromptError(f"{parameter} must be one of: {', '.join(choices)}")


def _constant(value: Any) -> Term:
    if not abs(value) <= MAX_NUMBER:
        raise PromptError(f"a number is infinite, NaN or beyond the limit of {MAX_NUMBER:g}")
    return Constant(np.float64(value))


def _folded(term: Call | Comparison) -> Term:
    """`term`, or its value if that reads no quantity."""
    return _constant(term({})) if all(isinstance(argument, Constant) for argument in term.arguments) else term


def _describe(node: ast.expr) -> str:
    if isinstance(node, ast.Constant):
        return f"the text or value {node.value!r:.40}"
    kind = type(getattr(node, "op", node)).__name__
    return {"BitXor": "'^' (a power is **)", "Tuple": "a comma outside a call"}.get(kind, f"Python's {kind}")
