"""Runs first in every Python of a check, from 3.8 on: moves imports, and reports on unittest."""

import os
import sys
from importlib.machinery import PathFinder

HERE = os.path.dirname(__file__)
MOVES = {os.path.realpath(it): os.path.realpath(it) for it in (sys.prefix, sys.base_prefix, HERE)}
MOVES.update(line.split("\t") for line in os.getenv("THREADWARDEN_MOVES", "").splitlines())


def moved(path):
    """An editable install names the checkout, whichever files are meant to run."""
    real = os.path.realpath(path)
    old = max((it for it in MOVES if f"{real}/".startswith(f"{it}/")), key=len, default="")
    stays = MOVES.get(old, old) == old or "/site-packages" in real
    return path if stays else MOVES[old] + real[len(old) :]


def find_spec(find, fullname, *args, **options):
    spec = find(fullname, *args, **options)
    if spec and fullname == "unittest.runner":  # too slow to import in every process
        load = spec.loader.exec_module
        spec.loader.exec_module = lambda module: (load(module), report(module.TextTestRunner))
    elif spec and spec.has_location and (new := moved(spec.origin)) != spec.origin:
        if os.path.exists(new):
            return __import__("importlib.util").util.spec_from_file_location(fullname, new)
        return None if new.endswith(".py") else spec  # a copy may lack what was compiled
    return spec


def report(runner):
    def run(self, suite, plain=runner.run):
        if "THREADWARDEN_REPORT" not in os.environ or "PYTEST_CURRENT_TEST" in os.environ:
            return plain(self, suite)
        from json import dumps

        result, tests = self._makeResult(), []
        result.startTest = lambda it, start=result.startTest: (tests.append(line(it)), start(it))
        self._makeResult = lambda: vars(self).pop("_makeResult") and result
        os.environ.pop("PYTEST_ADDOPTS", "")  # runs that the tests start report nothing
        with open(os.environ.pop("THREADWARDEN_REPORT"), "a", buffering=1) as pipe:
            pipe.write('\x1e{"running": 1}\n')
            plain(self, suite)
            skipped = [it for it, _ in result.skipped + result.expectedFailures]
            failed = result.failures + result.errors + [(t, "") for t in result.unexpectedSuccesses]
            tests += [line(it, "skipped") for it in skipped if not hasattr(it, "test_case")]
            tests += [line(getattr(it, "test_case", it), "failed", why) for it, why in failed]
            for each in [*{test["id"]: test for test in tests}.values(), {"running": -1}]:
                pipe.write(f"\x1e{dumps(each)}\n")
        os.environ["THREADWARDEN_REPORT"] = pipe.name
        return result

    runner.run = run


def line(test, outcome="passed", trace=""):
    re, name, module = __import__("re"), test.id(), type(test).__module__
    if whole := module == "unittest.loader":
        name = module = test._testMethodName
    elif fixture := re.fullmatch(r"(setUp|tearDown)(Class|Module) \((.*)\)", name):
        name, whole = fixture[3], fixture[1] == "setUp"
        module = name.rpartition(".")[0] if fixture[2] == "Class" else name
    files = filter(os.path.exists, (f"{up}/{module.replace('.', '/')}.py" for up in sys.path))
    file = getattr(sys.modules.get(module), "__file__", "") or next(files, "")
    name = re.sub(r"^__main__\b", lambda _: os.path.basename(file)[:-3], name)
    message = re.split(r'(?m)^  File ".*\n(?:    .*\n)*', trace)[-1][:300]
    return {"id": name, "file": file, "outcome": outcome, "message": message, "whole": whole}


sys.path[:] = [moved(entry) for entry in sys.path if entry != HERE]
for finder in sys.meta_path if any(old != new for old, new in MOVES.items()) else [PathFinder]:
    if hasattr(finder, "find_spec") and hasattr(finder, "__dict__"):
        finder.find_spec = find_spec.__get__(finder.find_spec)  # pytest needs a bound method
ours = sys.modules.pop(__name__)
try:
    __import__(__name__)  # the one that this file hides; `site` expects an ImportError if none
finally:
    sys.modules.setdefault(__name__, ours)
