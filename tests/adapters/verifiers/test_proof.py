"""What shows that work was done, and whose fault a failure is."""

import json
import sys
import threading

import pytest

from threadwarden.supervisor.model.evidence import Checks

T = "tests/test_calc.py"
GREEN = {"calc.py": ("a - b", "a + b")}
FEATURE = {"calc.py": ["def neg(a): return -a"]}
ITS_TEST = {"tests/test_neg.py": "from calc import neg\ndef test_neg(): assert neg(1) == -1\n"}
BROKEN = {"tests/test_old.py": "import calc\ndef test_old(): assert hasattr(calc, 'OLD')\n"}
CLAIMS = {
    "nothing": ({}, {}, "unverified no_change none"),
    "a comment": ({"calc.py": ("):\n", "):  # so\n\n")}, {}, "unverified only_comments none"),
    "the README": ({"README.md": "Hello"}, {}, "verified none"),
    "a feature and its test": (FEATURE | ITS_TEST, {}, "verified tests"),
    "a test that passed before": (FEATURE | {T: ["def test_a(): pass"]}, {}, "verified none"),
    "only the test": (ITS_TEST, {}, "failed command_failed none"),
    "no proof, though demanded": (FEATURE, {"needs_proof": True}, "failed no_proof none"),
    "the named test": (FEATURE | ITS_TEST, {"passes": ("test_neg", T)}, "verified tests"),
    "no such test": (FEATURE, {"passes": ("test_ad",)}, "failed test_not_passed none"),
}


@pytest.mark.parametrize("claim", CLAIMS)
async def test_a_claim_on_a_green_tree(reused_project, claim):
    (edits, options, outcome), project = CLAIMS[claim], reused_project
    await project.reset(GREEN)
    project.write(edits)
    found = await project.verify(**options)
    assert " ".join([found.verdict, *(f.issue for f in found.findings), found.proof]) == outcome


@pytest.mark.parametrize(
    ("file", "old", "new", "outcome"),
    [
        ("a.js", "f(1)\n", "/* a\n b */\nf(1) // c\n", "unverified only_comments"),
        ("a.rs", "fn a() {}\n", "/// So.\nfn a() {}\n", "unverified only_comments"),
        ("a.js", "f('a')\n", "f('a // c')\n", "verified"),
        ("a.c", "int a;\n", "#define a b\nint a;\n", "verified"),
        ("a.py", "A = '''a\nb'''\n", "A = '''a\n\nb'''\n", "verified"),
        ("a.py", "if a:\n  b\nc\n", "if a:\n  b\n  c\n", "verified"),
    ],
)
async def test_comments_are_told_from_code(project, file, old, new, outcome):
    await project.begin({file: old})
    project.write({file: new})
    assert await project.outcome("true") == outcome


async def test_no_change_is_verified_if_a_check_that_failed_now_passes(project):
    check = f"test -e {project.home}/service"
    await project.begin()
    assert await project.outcome(check) == "failed command_failed"
    (project.home / "service").touch()
    project.write({"calc.py": ["# up"]})
    assert (await project.verify(check)).proved_checks.count == 1


async def test_a_file_that_is_added_before_the_baseline_has_run_is_not_in_it(project):
    await project.begin()
    project.write({"new.txt": "1"})
    checks = Checks(("test -e new.txt",), sandbox=False)
    await project.verifier.prepare(str(project.path), checks, project.baseline)
    assert (await project.verify(*checks.verify)).proof == "tests"


async def test_a_check_that_fails_only_in_a_copy_is_no_proof(project):
    await project.begin()
    assert await project.outcome("pwd | grep -v /copies/") == "unverified no_change"


async def test_old_failures_are_accepted_once_and_forgotten_when_they_pass(project):
    await project.begin(GREEN | BROKEN)
    project.write(FEATURE)
    found = await project.verify()
    assert (found.verdict, found.new_failures.count, found.old_failures.count) == ("failed", 0, 1)
    project.write(ITS_TEST)
    found = await project.verify()
    assert [(f.issue, f.subject) for f in found.findings] == [
        ("old_failures", "tests/test_old.py::test_old")
    ]
    assert await project.outcome(accepted=found.tree) == "verified"

    project.restart()
    await project.begin()
    project.write({"calc.py": ["MORE = 1"]})
    assert await project.outcome() == "verified"
    project.write({"calc.py": ["OLD = 1"]})
    assert await project.outcome() == "verified"
    project.write({"calc.py": ("OLD", "GONE")})
    assert await project.outcome() == "failed command_failed"


async def test_old_failures_never_excuse_a_step_that_they_kept_from_running(project):
    await project.begin(BROKEN)
    project.fix()
    tree = await project.verifier.tree(str(project.path))
    outcome = await project.outcome(f"{project.pytest} && sh lint.sh", accepted=tree)
    assert outcome == "unverified stopped_early"


async def test_a_test_that_flips_is_reported_as_flaky(project):
    runs = f"with open('{project.home}/runs', 'a') as f: f.write('.'); assert f.tell() != 2"
    await project.begin(GREEN | {T: ["def test_flaky():", f"    {runs}"]})
    project.write(FEATURE)
    found = await project.verify()
    assert (found.verdict, found.proof) == ("verified", "none")
    assert found.flaky.first == (f"{T}::test_flaky",)


@pytest.mark.parametrize(
    ("test", "outcome"),
    [
        ("import absent", "unverified no_environment"),
        ("def test_a(): raise OSError('Network is unreachable')", "unverified no_network"),
        ("def test_a(): __import__('pytest').skip()", "unverified no_tests"),
    ],
)
async def test_a_suite_that_cannot_run_here_blames_nobody(project, test, outcome):
    await project.begin({T: test})
    project.fix()
    assert await project.outcome() == outcome


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:abcdef\n"
LACKING = {
    "a package": ({"calc.py": ["import absent"]}, "no_environment"),
    "a submodule": (
        {".gitmodules": "[submodule]\n\tpath = vendor\n", "calc.py": ["import vendor.lib"]},
        "not_fetched",
    ),
    "an LFS file": ({"n": POINTER, "calc.py": ["int(open('n').read())"]}, "not_fetched"),
}


@pytest.mark.parametrize("lack", LACKING)
async def test_a_new_test_is_not_blamed_for_what_the_checkout_lacks(project, lack):
    await project.begin(LACKING[lack][0])
    project.write(FEATURE | ITS_TEST)
    assert await project.outcome() == f"unverified {LACKING[lack][1]}"


async def test_a_project_that_is_installed_as_a_copy_is_not_verified(project):
    origin = {"url": project.path.as_uri(), "dir_info": {}}
    file = ".venv/lib/python3/site-packages/calc-1.dist-info/direct_url.json"
    await project.begin({".gitignore": ".venv", ".venv/pyvenv.cfg": "", file: json.dumps(origin)})
    project.fix()
    assert await project.outcome("true") == "unverified not_editable"
    project.write({file: json.dumps(origin | {"dir_info": {"editable": True}})})
    assert await project.outcome("true") == "verified"


async def test_another_worktree_in_a_hidden_folder_is_not_work(project):
    await project.begin()
    project.sh("git worktree add -q .claude/worktrees/other")
    assert await project.outcome("true") == "unverified no_change"


async def test_a_test_that_moved_is_not_said_to_be_removed(project):
    await project.begin(GREEN)
    project.sh(f"sed '/^class/,$d' {T} > tests/test_sums.py; rm {T}")
    found = await project.verify()
    assert (found.verdict, found.removed.count) == ("verified", 2)


async def test_only_the_changed_test_files_run_on_the_old_source(project):
    counted = f"def test_slow(): open('{project.home}/runs', 'a').write('.')\n"
    await project.begin(GREEN | {"tests/test_slow.py": counted})
    project.write(FEATURE | ITS_TEST)
    assert (await project.verify()).proved_tests.first == ("tests/test_neg.py::test_neg",)
    assert (project.home / "runs").read_text() == "..."  # the baseline, the work, the old tests


async def test_a_new_test_that_hangs_on_the_old_source_is_not_waited_for(project, monkeypatch):
    monkeypatch.setattr("threadwarden.adapters.verifiers.comparison.SLACK", 0)
    await project.begin({"run": "sleep 600\n", "tests/all.sh": "true\n"})
    project.write({"run": "true\n", "tests/new.sh": "sh run\n"})
    assert await project.outcome("ls tests/*.sh | xargs -n1 sh") == "verified"


async def test_leaving_test_files_out_proves_nothing(project):
    await project.begin(GREEN | {"tests/test_base.py": "import test_calc\ndef test_a(): pass\n"})
    project.write(FEATURE | {"tests/test_new.py": "import test_base\ndef test_b(): pass\n"})
    assert (await project.verify()).proof == "none"
    project.write({"tests/test_new.py": "def test_b(): pass\n"})
    found = await project.verify(project.pytest, "test $(ls tests | wc -l) -gt 2")
    assert (found.verdict, found.proof) == ("verified", "none")


async def test_a_baseline_that_does_not_load_is_proof_enough(project):
    await project.begin({"calc.py": "def add(:"})
    project.write({"calc.py": "def add(a, b): return a + b"})
    assert (await project.verify()).proved_tests.count == 4


@pytest.mark.parametrize("file", ["calc.py", "litter", "dev.db"])
async def test_a_suite_that_writes_into_the_tree_leaves_the_checkout_alone(project, file):
    writes = f"def test_writes(): open('{file}', 'a').write('#')"
    await project.begin({T: [writes], ".gitignore": "dev.db", "dev.db": "rows"})
    project.fix()
    status = project.sh("git status -s; cat calc.py dev.db")
    found = await project.verify(sandbox=True)
    assert (found.verdict, found.proved_tests.count) == ("verified", 3)
    assert project.sh("git status -s; cat calc.py dev.db") == status


async def test_a_copy_runs_the_build_of_its_own_source(project):
    await project.begin({".gitignore": "out\n", "in": "1", "Makefile": "out: in\n\tcp in out\n"})
    project.sh("make")
    for check in ("make && grep 2 out", "grep 2 out && git log -1"):
        project.write({"in": "1"})
        project.sh("make")
        await project.begin()
        assert await project.outcome(check) == "failed command_failed"
        project.write({"in": "2"})
        project.sh("make")
        assert (await project.verify(check)).proof == "tests"


async def test_work_since_a_commit_includes_a_submodules_and_an_ignored_conftest(project):
    project.sh("git init -q ../lib; cd ../lib; echo 1 > n; git add n; git commit -qm a")
    project.sh("git -c protocol.file.allow=always submodule add -q ../lib")
    project.commit()
    project.sh("git tag start; cd lib; echo 2 > n; git commit -qam b")
    project.commit()
    project.baseline = await project.verifier.baseline_at(str(project.path), "start")
    found = await project.verify("grep 2 lib/n")
    assert (found.verdict, found.proof, found.diff.files) == ("verified", "tests", 1)

    project.write({".gitignore": "conftest.py", "conftest.py": ""})
    project.baseline = await project.verifier.baseline_at(str(project.path), "start")
    assert await project.outcome("test -e conftest.py") == "needs_review runner_changed"
    assert await project.verifier.baseline_at(str(project.path), "--help") is None


async def test_work_since_a_commit_reads_that_commits_lfs_files(project):
    oid = "4355a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865"  # of "1\n"
    await project.begin({"n": f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\n"})
    project.write({"n": "2\n"})
    assert await project.verifier.baseline_at(str(project.path), "HEAD") is None
    project.write({f".git/lfs/objects/43/55/{oid}": "1\n"})
    project.baseline = await project.verifier.baseline_at(str(project.path), "HEAD")
    found = await project.verify(f"{sys.executable} -c 'int(open(\"n\").read())'")
    assert (found.verdict, found.proof) == ("verified", "none")


async def test_line_ends_that_git_converts_are_no_proof(project):
    await project.begin({"n": "1\n"})
    (project.path / "n").write_bytes(b"1\r\n2\r\n")
    project.baseline = await project.verifier.baseline_at(str(project.path), "HEAD")
    found = await project.verify("grep -q \"$(printf '1\\r')\" n")
    assert (found.verdict, found.proof, found.diff.insertions) == ("verified", "none", 1)


async def test_many_findings_of_one_kind_do_not_crowd_out_another(project):
    many = "import pytest\n@pytest.mark.parametrize('n', range(25))\ndef test_it(n): assert 0\n"
    await project.begin({T: many})
    project.write({T: ("def test_it", "@pytest.mark.skip\ndef test_it")})
    assert await project.outcome() == "needs_review tests_skipped no_tests"


async def test_checks_are_said_to_have_passed_before_only_if_they_did(project):
    await project.begin()
    project.write({"calc.py": ["A = 1"]})
    assert (await project.verify("true")).passed_before
    assert not (await project.verify(f"test -e ../{project.path.name}/../state")).passed_before


async def test_a_snapshot_in_mid_copy_does_not_make_a_new_file_look_ignored(project):
    await project.begin()
    project.write({"new.txt": "1"})
    store = await project.verifier._store(str(project.path))
    snapshot, unindexed = threading.Thread(target=store.snapshot), store.unindexed

    def between_the_lists(*options):
        if options and threading.current_thread() is not snapshot:
            snapshot.start()
            snapshot.join(0.3)
        return unindexed(*options)

    store.unindexed = between_the_lists

    assert store.left_out() == set()
    snapshot.join()
