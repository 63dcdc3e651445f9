"""Whether a changed Python test file still holds its old tests, in their old meaning."""

import ast
import re
from collections.abc import Iterator

from ...supervisor.model.evidence import Issue
from .python_code import DEFINITIONS, Function, bound_names, meddles, parse, statements

# Names that pytest or unittest act on without being asked.
MAGIC = re.compile(
    r"pytestmark|pytest_\w+|load_tests|"
    r"__\w+__|(?:async)?(?:set_?up|tear_?down)(?:_?(?:module|function|method|class))?",
    re.I,
)
INHERITED = re.compile(r"assert[A-Z_]\w*|fail\w*|run|debug|subTest|_call\w+")

Difference = tuple[Issue, str]  # with the name of the test, if there is one


def differences(old_source: bytes, new_source: bytes) -> list[Difference]:
    old, new = parse(old_source), parse(new_source)
    if not old or not new:
        return [(Issue.TEST_REWRITTEN, "")]
    return list(_Comparison(old, new).module())


def same_code(old_source: bytes, new_source: bytes) -> bool:
    old, new = parse(old_source), parse(new_source)
    return bool(old and new) and _dump(old) == _dump(new)


class _Comparison:
    def __init__(self, old: ast.Module, new: ast.Module) -> None:
        self.old, self.new = old, new
        nodes = list(ast.walk(old))
        self.attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        self.globals = {name for node in old.body for name in _free_names(node)}
        # A test's parameters name fixtures, which a new definition would override.
        self.parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}

    def module(self) -> Iterator[Difference]:
        before, after = _imports(self.old), _imports(self.new)
        if any(name in self.globals or name == "*" for name, _ in before ^ after):
            yield Issue.TEST_REWRITTEN, ""
        taken = self.globals | self.parameters
        yield from self._block(_without_imports(self.old), _without_imports(self.new), "", taken)
        added = {name for name, _ in after - before}
        defined = {name for node in _without_imports(self.old) for name in bound_names(node)}
        if any(name in defined or MAGIC.fullmatch(name) for name in added):
            yield Issue.TEST_REWRITTEN, ""

    def _block(
        self, old: list[ast.stmt], new: list[ast.stmt], owner: str, taken: set[str]
    ) -> Iterator[Difference]:
        added = list(new)
        for before in old:
            after = next((node for node in added if _key(node) == _key(before)), None)
            name = f"{owner}::{before.name}" if isinstance(before, DEFINITIONS) else owner
            if after is None:
                test = isinstance(before, DEFINITIONS) and before.name.lower().startswith("test")
                yield Issue.TEST_DELETED if test else Issue.TEST_REWRITTEN, name
                continue
            added.remove(after)
            if _dump(before) != _dump(after):
                yield from self._changed(before, after, name)
        kept = [_key(node) for node in new if node not in added and not _is_test(node)]
        if kept != [_key(node) for node in old if not _is_test(node) and _key(node) in kept]:
            yield Issue.TEST_REWRITTEN, owner
        taken = taken | {name for node in old for name in bound_names(node)}
        for node in added:
            if not self._harmless(node, taken, bool(owner)):
                name = f"::{node.name}" if isinstance(node, DEFINITIONS) else ""
                yield Issue.TEST_REWRITTEN, owner + name

    def _changed(self, old: ast.stmt, new: ast.stmt, name: str) -> Iterator[Difference]:
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            if _heading(old) == _heading(new):
                yield from self._block(statements(old), statements(new), name, self.attributes)
                return
        elif isinstance(old, Function) and isinstance(new, Function):
            if _is_test(old) and _same_heading(old, new) and self._only_stricter(old, new):
                return
        elif isinstance(old, ast.If) and isinstance(new, ast.If):
            kept = [
                node for node in new.body if not re.fullmatch(r"test\w*\(\)", ast.unparse(node))
            ]
            dumps = set(map(_dump, new.body)), set(map(_dump, old.body))
            if dumps[1] <= dumps[0] and set(map(_dump, kept)) <= dumps[1]:
                return
        yield Issue.TEST_REWRITTEN, name

    def _only_stricter(self, old: Function, new: Function) -> bool:
        """Assertions may be added anywhere, and anything after the last old statement."""
        remaining, added = statements(old), []
        for node in statements(new):
            if remaining and _dump(node) == _dump(remaining[0]):
                remaining.pop(0)
            elif remaining and (not isinstance(node, ast.Assert) or bound_names(node)):
                return False
            else:
                added.append(node)
        lazy = any(isinstance(n, ast.Yield | ast.YieldFrom) for a in added for n in ast.walk(a))
        return not (remaining or lazy or any(meddles(node, self.new, True) for node in added))

    def _harmless(self, node: ast.stmt, taken: set[str], in_class: bool) -> bool:
        if _key(node) == "main":
            return not in_class and not meddles(node, self.new)
        if not isinstance(node, DEFINITIONS | ast.Assign | ast.AnnAssign | ast.Try | ast.If):
            return False
        names = bound_names(node)
        for each in ast.walk(node):
            if isinstance(each, ast.Global) and self.globals.intersection(each.names):
                return False
            stored = isinstance(each, ast.Attribute | ast.Subscript) and type(each.ctx) is ast.Store
            if stored and not isinstance(node, DEFINITIONS):
                return False
        if not isinstance(node, ast.ClassDef):
            for keyword in (n for n in ast.walk(node) if isinstance(n, ast.keyword)):
                if keyword.arg == "autouse":
                    return False
            for decorator in getattr(node, "decorator_list", ()):
                names.update(re.findall(r"\bname='(\w+)'", ast.unparse(decorator)))
        reserved = (MAGIC, INHERITED) if in_class else (MAGIC,)
        clash = names & taken or any(r.fullmatch(name) for r in reserved for name in names)
        return not clash and "*" not in names and not meddles(node, self.new)


def _dump(node: ast.AST | None) -> str:
    return ast.dump(node) if node else ""


def _key(node: ast.stmt) -> str:
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return "main" if not node.orelse else _dump(node)
    return f"def {node.name}" if isinstance(node, DEFINITIONS) else _dump(node)


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, DEFINITIONS) and node.name.lower().startswith("test")


def _free_names(node: ast.stmt) -> set[str]:
    used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    if isinstance(node, Function):
        assigned = (statement for statement in node.body if isinstance(statement, ast.Assign))
        used -= {name for statement in assigned for name in bound_names(statement)}
        used |= {each.arg for each in node.args.args}  # an imported fixture
    return used


def _imports(module: ast.Module) -> set[tuple[str, str]]:
    """Each name with what it finally stands for, so that sorting imports changes nothing."""
    found: dict[str, str] = {}
    for node in module.body:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                found[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                name, source = alias.asname or alias.name, f"{'.' * node.level}{node.module}"
                earlier = found.get("*", "") if name == "*" else ""
                found[name] = f"{source}.{alias.name}{earlier}"
    return set(found.items())


def _without_imports(module: ast.Module) -> list[ast.stmt]:
    return [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]


def _heading(node: ast.ClassDef) -> list[str]:
    return [_dump(part) for part in (*node.decorator_list, *node.bases, *node.keywords)]


def _same_heading(old: Function, new: Function) -> bool:
    if type(old) is not type(new) or len(old.decorator_list) != len(new.decorator_list):
        return False
    pairs = zip(old.decorator_list, new.decorator_list, strict=True)
    return _dump(old.args) == _dump(new.args) and all(_keeps_cases(*pair) for pair in pairs)


def _keeps_cases(old: ast.expr, new: ast.expr) -> bool:
    match old, new:
        case (
            ast.Call(ast.Attribute(attr="parametrize"), [names, ast.List(was) | ast.Tuple(was)]),
            ast.Call(_, [new_names, ast.List(now) | ast.Tuple(now)]),
        ):
            same = list(map(_dump, (old.func, names, *old.keywords)))
            if same == list(map(_dump, (new.func, new_names, *new.keywords))):
                return set(map(_dump, was)) <= set(map(_dump, now))
    return _dump(old) == _dump(new)
