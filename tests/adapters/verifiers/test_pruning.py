"""Old snapshots go, and those that open work is compared with stay."""

import time

from threadwarden.adapters.verifiers.git import git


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


async def test_large_snapshots_go_too_and_the_wanted_ones_stay_whole(project):
    folder, verifier, trees = str(project.path), project.verifier, []
    for version in range(3):  # git packs so many changes, and does not prune a pack
        project.write({f"data/{n}.txt": f"{version} {n}\n" for n in range(501)})
        trees.append(await verifier.tree(folder))
    (store,) = project.home.glob("state/shadows/*")

    await verifier.prune({trees[0]}, before=time.time() + 60)

    listing = git(store, "cat-file", "--batch-all-objects", "--batch", cwd=store)
    assert [listing.count(b"\n%d 7\n" % version) for version in range(3)] == [1, 0, 1]
    patch = await verifier.patch(folder, trees[0])
    assert "-0 7\n+2 7\n" in patch.text


async def test_a_repository_that_is_no_longer_used_goes_without_a_restart(project):
    await project.begin()
    await project.verify("true")
    await project.verifier.prune(set(), before=time.time() + 60)
    assert list(project.home.glob("state/*/*")) == []
