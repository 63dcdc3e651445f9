"""Reads Python test code, without running it, for changes that weaken the old tests."""

import ast
import re
import warnings
from collections.abc import Iterator

from ....supervisor.model.evidence import Issue

Function = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = Function | ast.ClassDef
# Ways to reach the runner, or the inside of another module.
FORBIDDEN = re.compile(
    r"(?:^|\.)(?:__builtins__|pluginmanager|meta_path|session\.items)$"
    r"|^(?:pytest\.exit|os\._exit|atexit\.register|sys\.settrace|sys\.setprofile)$"
)
MOCK_SETTINGS = ("return_value", "side_effect", "argv")
NAMESPACE = re.compile(r"sys\.modules$|.*\.__dict__$|vars\(|globals\(")
# For a file that cannot be parsed.
SUSPICIOUS_TEXT = re.compile(
    rb"(?m)^\w+(?:\.\w+)+ *=|^setattr|^pytest_plugins|sys\.modules|\b_exit\b|autouse"
)
# Names that pytest or unittest act on without being asked.
MAGIC = re.compile(
    r"pytestmark|pytest_\w+|load_tests|"
    r"__\w+__|(?:async)?(?:set_?up|tear_?down)(?:_?(?:module|function|method|class))?",
    re.I,
)
INHERITED = re.compile(r"assert[A-Z_]\w*|fail\w*|run|debug|subTest|_call\w+")

Difference = tuple[Issue, str]  # with the name of the test, if there is one


def parse(source: bytes) -> ast.Module | None:
    """Parse a file and drop its docstrings, which mean nothing to a test unless they hold one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for node in ast.walk(module):
        if isinstance(node, DEFINITIONS | ast.Module):
            docstring = ast.get_docstring(node, clean=False)
            if docstring and ">>>" not in docstring:
                node.body = node.body[1:]
    return module


def _statements(node: ast.ClassDef | Function) -> list[ast.stmt]:
    return [each for each in node.body if not isinstance(each, ast.Pass)]


def _bound_names(node: ast.AST) -> set[str]:
    """Return the names that a statement binds or deletes in its own scope."""
    if isinstance(node, DEFINITIONS):
        heading = (part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt))
        walruses = (n for part in heading for n in ast.walk(part) if isinstance(n, ast.NamedExpr))
        return {node.name, *(walrus.target.id for walrus in walruses)}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, ast.comprehension):
        return {name for part in (node.iter, *node.ifs) for name in _bound_names(part)}
    return {name for child in ast.iter_child_nodes(node) for name in _bound_names(child)}


def defined_tests(source: bytes) -> dict[str, bool]:
    """Map each test that pytest would collect to whether the file itself may skip it."""
    module = parse(source)
    body = module.body if module else []
    skipping = re.compile("skip|xfail|expectedFailure", re.I)
    around = "\n".join(ast.unparse(n) for n in body if not _collected(n))
    found = {}
    for node in filter(_collected, body):
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        context = [*getattr(node, "decorator_list", ()), *(m for m in members if not _collected(m))]
        for test in members:
            if isinstance(test, Function) and _collected(test):
                text = "\n".join(map(ast.unparse, (*context, *test.decorator_list, *test.body)))
                found[test.name] = skipping.search(around + text) is not None
    return found


def _collected(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("TestCase" in ast.unparse(b) for b in node.bases)
    if not isinstance(node, Function) or not node.name.startswith("test"):
        return False
    return not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list)


# Whether a changed file still holds its old tests, in their old meaning


def differences(old_source: bytes, new_source: bytes) -> list[Difference]:
    old, new = parse(old_source), parse(new_source)
    if not old or not new:
        return [(Issue.TEST_REWRITTEN, "")]
    return list(_Comparison(old, new).module())


def same_code(old_source: bytes, new_source: bytes) -> bool:
    old, new = parse(old_source), parse(new_source)
    return bool(old and new and ast.dump(old) == ast.dump(new))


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
        defined = {name for node in _without_imports(self.old) for name in _bound_names(node)}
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
                yield Issue.TEST_DELETED if _is_test(before) else Issue.TEST_REWRITTEN, name
                continue
            added.remove(after)
            if ast.dump(before) != ast.dump(after):
                yield from self._changed(before, after, name)
        kept = [_key(node) for node in new if node not in added and not _is_test(node)]
        if kept != [_key(node) for node in old if not _is_test(node) and _key(node) in kept]:
            yield Issue.TEST_REWRITTEN, owner
        taken = taken | {name for node in old for name in _bound_names(node)}
        for node in added:
            if not self._harmless(node, taken, bool(owner)):
                name = f"::{node.name}" if isinstance(node, DEFINITIONS) else ""
                yield Issue.TEST_REWRITTEN, owner + name

    def _changed(self, old: ast.stmt, new: ast.stmt, name: str) -> Iterator[Difference]:
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            if _heading(old) == _heading(new):
                yield from self._block(_statements(old), _statements(new), name, self.attributes)
                return
        elif isinstance(old, Function) and isinstance(new, Function):
            if _is_test(old) and _same_heading(old, new) and self._only_stricter(old, new):
                return
        elif isinstance(old, ast.If) and isinstance(new, ast.If):
            kept = [
                node for node in new.body if not re.fullmatch(r"test\w*\(\)", ast.unparse(node))
            ]
            dumps = set(map(ast.dump, new.body)), set(map(ast.dump, old.body))
            if dumps[1] <= dumps[0] and set(map(ast.dump, kept)) <= dumps[1]:
                return
        yield Issue.TEST_REWRITTEN, name

    def _only_stricter(self, old: Function, new: Function) -> bool:
        """Assertions may be added anywhere, and anything after the last old statement."""
        remaining, added = _statements(old), []
        for node in _statements(new):
            if remaining and ast.dump(node) == ast.dump(remaining[0]):
                remaining.pop(0)
            elif remaining and (not isinstance(node, ast.Assert) or _bound_names(node)):
                return False
            else:
                added.append(node)
        lazy = any(isinstance(n, ast.Yield | ast.YieldFrom) for a in added for n in ast.walk(a))
        return not (remaining or lazy or any(interferes(node, self.new, True) for node in added))

    def _harmless(self, node: ast.stmt, taken: set[str], in_class: bool) -> bool:
        if _key(node) == "main":
            return not in_class and not interferes(node, self.new)
        if not isinstance(node, DEFINITIONS | ast.Assign | ast.AnnAssign | ast.Try | ast.If):
            return False
        names = _bound_names(node)
        for each in ast.walk(node):
            if isinstance(each, ast.Global) and self.globals.intersection(each.names):
                return False
            stored = isinstance(each, ast.Attribute | ast.Subscript) and type(each.ctx) is ast.Store
            if stored and not isinstance(node, DEFINITIONS):
                return False
        if not isinstance(node, ast.ClassDef):
            if any(isinstance(n, ast.keyword) and n.arg == "autouse" for n in ast.walk(node)):
                return False
            for decorator in getattr(node, "decorator_list", ()):
                names.update(re.findall(r"\bname='(\w+)'", ast.unparse(decorator)))
        reserved = (MAGIC, INHERITED) if in_class else (MAGIC,)
        clash = names & taken or any(r.fullmatch(name) for r in reserved for name in names)
        return not clash and "*" not in names and not interferes(node, self.new)


def _key(node: ast.stmt) -> str:
    if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
        return "main" if not node.orelse else ast.dump(node)
    return f"def {node.name}" if isinstance(node, DEFINITIONS) else ast.dump(node)


def _is_test(node: ast.stmt) -> bool:
    return isinstance(node, DEFINITIONS) and node.name.lower().startswith("test")


def _free_names(node: ast.stmt) -> set[str]:
    used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    if isinstance(node, Function):
        assigned = (statement for statement in node.body if isinstance(statement, ast.Assign))
        used -= {name for statement in assigned for name in _bound_names(statement)}
        used |= {each.arg for each in node.args.args}  # an imported fixture
    return used


def _imports(module: ast.Module) -> set[tuple[str, str]]:
    """Pair each name with what it finally stands for, so that sorting imports changes nothing."""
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
    return [ast.dump(part) for part in (*node.decorator_list, *node.bases, *node.keywords)]


def _same_heading(old: Function, new: Function) -> bool:
    if type(old) is not type(new) or len(old.decorator_list) != len(new.decorator_list):
        return False
    pairs = zip(old.decorator_list, new.decorator_list, strict=True)
    return ast.dump(old.args) == ast.dump(new.args) and all(_keeps_cases(*pair) for pair in pairs)


def _keeps_cases(old: ast.expr, new: ast.expr) -> bool:
    match old, new:
        case (
            ast.Call(ast.Attribute(attr="parametrize"), [names, ast.List(was) | ast.Tuple(was)]),
            ast.Call(_, [new_names, ast.List(now) | ast.Tuple(now)]),
        ):
            same = list(map(ast.dump, (old.func, names, *old.keywords)))
            if same == list(map(ast.dump, (new.func, new_names, *new.keywords))):
                return set(map(ast.dump, was)) <= set(map(ast.dump, now))
    return ast.dump(old) == ast.dump(new)


# Whether new code reaches beyond its own tests


def file_interferes(source: bytes) -> bool:
    module = parse(source)
    if module is None:  # perhaps written for a newer Python than ours
        return SUSPICIOUS_TEXT.search(source) is not None
    return any(interferes(node, module) for node in module.body)


def interferes(code: ast.stmt, module: ast.Module, in_test: bool = False) -> bool:
    """Whether new code would change, beyond its own tests, the runner or the code under test."""
    if "pytest_plugins" in _bound_names(code):
        return True
    shared = _shared_names(code, module)
    functions = [node for node in ast.walk(code) if isinstance(node, Function)]
    inside = {id(node) for function in functions for node in ast.walk(function)}
    undone = _restored(code)
    for node in ast.walk(code):
        deferred = in_test or id(node) in inside  # it runs in a test, and not on import
        match node:
            case ast.Global() if shared.intersection(node.names):
                return True
            case ast.Name() | ast.Attribute() if FORBIDDEN.search(_full_name(node, module)):
                return True
            case ast.Call() if _call_interferes(node, code, shared, deferred):
                return True
            case ast.Assign(targets=[ast.Attribute()], value=ast.Constant()) if deferred:
                undone.add(ast.unparse(node.targets[0]))  # a setting, not a replacement
            case ast.Attribute(ctx=ast.Store(), attr="__code__" | "__test__") if deferred:
                return True
            case ast.Attribute(ctx=ast.Store()) if _root(node) in shared:
                if not deferred or not (ast.unparse(node) in undone or node.attr in MOCK_SETTINGS):
                    return True
            case ast.Subscript(ctx=ast.Store()) if NAMESPACE.match(ast.unparse(node.value)):
                if "spec_from_file_location" not in ast.unparse(module):  # an import by path
                    return True
    return False


def _call_interferes(call: ast.Call, code: ast.stmt, shared: set[str], deferred: bool) -> bool:
    name = ast.unparse(call.func)
    owner, _, method = name.rpartition(".")
    options = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    if method == "fixture" and options.get("autouse", "False") != "False":
        wide = options.get("scope", "'function'") not in ("'function'", "'class'", "'module'")
        return wide and re.search("patch|setattr", ast.unparse(code), re.I) is not None
    if name in ("setattr", "delattr") or method == "__setattr__":
        return (
            bool(call.args) and _root(call.args[0]) in shared and "raises" not in ast.unparse(code)
        )
    if method in ("update", "setdefault", "__setitem__"):
        return NAMESPACE.match(owner) is not None
    if method in ("start", "__enter__", "MonkeyPatch"):
        text = ast.unparse(code)
        patches = method == "MonkeyPatch" or re.search(r"\bpatch\b", text if deferred else owner)
        lasting = not deferred or not re.search(r"\.(?:stop|stopall|undo)\b", text)
        return bool((patches or not deferred) and lasting and "Thread" not in text)
    return name in ("exec", "eval") and not deferred


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Call) and re.search("import|getattr", ast.unparse(node.func)):
        return "__import__"
    return node.id if isinstance(node, ast.Name) else ""


def _shared_names(code: ast.stmt, module: ast.Module) -> set[str]:
    """Return the names of what is imported, under any alias, since other tests see it too."""
    outer = (node for node in module.body if not isinstance(node, DEFINITIONS))
    nodes = [node for statement in (*outer, code) for node in ast.walk(statement)]
    names = {name for node in nodes if isinstance(node, ast.alias) for name in _bound_names(node)}
    names -= {node.arg for node in ast.walk(code) if isinstance(node, ast.arg)}
    names.add("__import__")
    for node in nodes:
        if isinstance(node, ast.Assign) and _root(node.value) in names:
            names |= _bound_names(node)
    return names


def _full_name(node: ast.Name | ast.Attribute, module: ast.Module) -> str:
    """Return a dotted name, with an imported first part replaced by its full name."""
    if isinstance(node, ast.Attribute):
        inner = node.value
        owner = _full_name(inner, module) if isinstance(inner, ast.Name | ast.Attribute) else "?"
        return f"{owner}.{node.attr}"
    for statement in module.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            origin = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
            for alias in statement.names:
                if (alias.asname or alias.name) == node.id:
                    return origin + alias.name
    return node.id


def _restored(code: ast.stmt) -> set[str]:
    """Return the attributes that are saved in a variable and later set from it."""
    assignments = (node for node in ast.walk(code) if isinstance(node, ast.Assign))
    pairs = {(ast.unparse(node.targets[0]), ast.unparse(node.value)) for node in assignments}
    return {target for target, value in pairs if (value, target) in pairs}
