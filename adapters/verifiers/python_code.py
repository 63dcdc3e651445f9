"""Reading Python test code without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
DEFINITIONS = Function | ast.ClassDef
# Ways to reach the runner, or the inside of another module.
FORBIDDEN = re.compile(
    r"(?:^|\.)(?:__builtins__|pluginmanager|meta_path|session\.items)$"
    r"|^(?:pytest\.exit|os\._exit|atexit\.register|sys\.settrace|sys\.setprofile)$"
)
NAMESPACE = re.compile(r"sys\.modules$|.*\.__dict__$|vars\(|globals\(")
INTERNALS = re.compile(r"_pytest\b|pluggy\._(?!_)")
CRUDELY = re.compile(
    rb"(?m)^\w+(?:\.\w+)+ *=|^setattr|^pytest_plugins|sys\.modules|\b_exit\b|autouse"
)


def parse(source: bytes) -> ast.Module | None:
    """Without docstrings, which mean nothing to a test."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    for node in ast.walk(module):
        if isinstance(node, DEFINITIONS | ast.Module) and ">>>" not in (_docstring(node) or ">>>"):
            node.body = node.body[1:]
    return module


def _docstring(node: ast.Module | ast.ClassDef | Function) -> str | None:
    return ast.get_docstring(node, clean=False)


def statements(node: ast.ClassDef | Function) -> list[ast.stmt]:
    return [each for each in node.body if not isinstance(each, ast.Pass)]


def bound_names(node: ast.AST) -> set[str]:
    """The names that a statement binds or deletes in its own scope."""
    if isinstance(node, DEFINITIONS):
        walruses = (n for n in _outside_body(node) if isinstance(n, ast.NamedExpr))
        return {node.name, *(walrus.target.id for walrus in walruses)}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, ast.comprehension):
        return {name for part in (node.iter, *node.ifs) for name in bound_names(part)}
    return {name for child in ast.iter_child_nodes(node) for name in bound_names(child)}


def _outside_body(node: ast.ClassDef | Function) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from ast.walk(child)


def new_file_meddles(source: bytes) -> bool:
    module = parse(source)
    if module is None:  # perhaps written for a newer Python than ours
        return CRUDELY.search(source) is not None
    return any(meddles(node, module) for node in module.body)


def runner_internals(source: bytes) -> set[str]:
    """Which of pytest and pluggy have their private modules imported."""
    module = parse(source) if b"_pytest" in source or b"pluggy" in source else None
    names: list[str] = []
    for node in ast.walk(module) if module else ():
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom(level=0):
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            case ast.Call(func, [ast.Constant(str(name)), *_]) if "import" in ast.unparse(func):
                names.append(name)
    return {name.partition(".")[0] for name in names if INTERNALS.match(name)}


def meddles(code: ast.stmt, module: ast.Module, in_test: bool = False) -> bool:
    """Whether new code would change, beyond its own tests, the runner or the code under test."""
    if "pytest_plugins" in bound_names(code):
        return True
    shared = _shared_names(code, module)
    functions = [node for node in ast.walk(code) if isinstance(node, Function)]
    inside = {id(node) for function in functions for node in ast.walk(function)}
    undone = _restored(code)
    for node in ast.walk(code):
        later = in_test or id(node) in inside
        match node:
            case ast.Global() if shared.intersection(node.names):
                return True
            case ast.Name() | ast.Attribute() if FORBIDDEN.search(_spelled(node, module)):
                return True
            case ast.Call() if _call_meddles(node, code, shared, later):
                return True
            case ast.Assign(targets=[ast.Attribute()], value=ast.Constant()) if later:
                undone.add(ast.unparse(node.targets[0]))  # a setting, not a replacement
            case ast.Attribute(ctx=ast.Store(), attr="__code__" | "__test__") if later:
                return True
            case ast.Attribute(ctx=ast.Store()) if _root(node) in shared:
                if not later or not (ast.unparse(node) in undone or _is_mock_setting(node)):
                    return True
            case ast.Subscript(ctx=ast.Store()) if NAMESPACE.match(ast.unparse(node.value)):
                by_path = "spec_from_file_location" in ast.unparse(module)
                if not by_path:
                    return True
    return False


def _is_mock_setting(node: ast.Attribute) -> bool:
    return node.attr in ("return_value", "side_effect", "argv")


def _call_meddles(call: ast.Call, code: ast.stmt, shared: set[str], later: bool) -> bool:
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
        patches = method == "MonkeyPatch" or re.search(r"\bpatch\b", text if later else owner)
        lasting = not later or not re.search(r"\.(?:stop|stopall|undo)\b", text)
        return bool((patches or not later) and lasting and "Thread" not in text)
    return name in ("exec", "eval") and not later


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Call) and re.search("import|getattr", ast.unparse(node.func)):
        return "__import__"
    return node.id if isinstance(node, ast.Name) else ""


def _shared_names(code: ast.stmt, module: ast.Module) -> set[str]:
    """What is imported, under any alias, and so is seen by other tests too."""
    outer = (node for node in module.body if not isinstance(node, DEFINITIONS))
    nodes = [node for statement in (*outer, code) for node in ast.walk(statement)]
    names = {name for node in nodes if isinstance(node, ast.alias) for name in bound_names(node)}
    names -= {node.arg for node in ast.walk(code) if isinstance(node, ast.arg)}
    names.add("__import__")
    for node in nodes:
        if isinstance(node, ast.Assign) and _root(node.value) in names:
            names |= bound_names(node)
    return names


def _spelled(node: ast.Name | ast.Attribute, module: ast.Module) -> str:
    """A dotted name, with its first part spelled as it was before it was imported."""
    if isinstance(node, ast.Attribute):
        inner = node.value
        owner = _spelled(inner, module) if isinstance(inner, ast.Name | ast.Attribute) else "?"
        return f"{owner}.{node.attr}"
    for statement in module.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            origin = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
            for alias in statement.names:
                if (alias.asname or alias.name) == node.id:
                    return origin + alias.name
    return node.id


def _restored(code: ast.stmt) -> set[str]:
    """Attributes that are saved in a variable and later set from it."""
    assignments = (node for node in ast.walk(code) if isinstance(node, ast.Assign))
    pairs = {(ast.unparse(node.targets[0]), ast.unparse(node.value)) for node in assignments}
    return {target for target, value in pairs if (value, target) in pairs}
