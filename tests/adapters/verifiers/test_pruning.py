"""Old snapshots go, and those that open work is compared with stay."""

import time


async def test_only_wanted_snapshots_stay_and_a_missing_one_never_passes(project):
    folder, later = str(project.path), time.time() + 60
    await project.begin()
    project.write({"notes.txt": "passing\n"})
    passing = await project.verifier.tree(folder)
    project.write({"notes.txt": None, "tests/sum.json": "-1\n"})
    check = "grep 1 tests/sum.json"
    latest = await project.verifier.tree(folder)

    await project.verifier.prune({project.baseline.tree}, before=0)
    assert (await project.verifier.changed_since(folder, passing))[1]

    await project.verifier.prune({project.baseline.tree, "0" * 40}, before=later)
    assert await project.verifier.changed_since(folder, passing) == (latest, [])
    assert (await project.outcome(check)).startswith("needs_review")

    project.restart()
    await project.verifier.prune(set(), before=later)
    assert list(project.home.glob("state/*/*")) == []
    assert (await project.outcome(check)).startswith("unverified")
