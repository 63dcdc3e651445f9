"""What a stranger gets: the files that git has, through an sdist and a wheel, with no extra."""

import asyncio
import shutil
import subprocess
import sys
from importlib import metadata

from packaging.requirements import Requirement

from harness import ROOT
from harness.waiting import eventually

FOLDERS = ("adapters", "bot", "supervisor", "templates")
RUN = (
    "import sys, threadwarden.bot.setup.demo.command, threadwarden.bot.cli as cli;"
    "sys.exit(cli.main())"
)


def copy_as_git_would(target):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True)
    if not listed.stdout:  # an export, which git has made already
        shutil.copytree(ROOT, target, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, target / name)


def build(kind, source, target):
    script = f"from setuptools import build_meta; build_meta.build_{kind}({str(target)!r})"
    subprocess.run([sys.executable, "-c", script], cwd=source, check=True, capture_output=True)
    return next(target.iterdir())


def link_requirements(distribution, site):
    for needed in map(Requirement, distribution.requires or []):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            found = metadata.distribution(needed.name)
            tops = {file.parts[0] for file in found.files} - {"..", "__pycache__"}
            if missing := [top for top in tops if not (site / top).exists()]:
                for top in missing:
                    (site / top).symlink_to(found.locate_file(top))
                link_requirements(found, site)


async def test_the_package_holds_every_source_file_and_runs_on_its_core_dependencies(world):
    source, site = world.root / "source", world.root / "site"
    copy_as_git_would(source)
    shutil.unpack_archive(build("sdist", source, world.root / "sdist"), world.root / "unpacked")
    (unpacked,) = (world.root / "unpacked").iterdir()
    shutil.unpack_archive(build("wheel", unpacked, world.root / "wheel"), site, "zip")

    ours = [path for folder in FOLDERS for path in (ROOT / folder).rglob("[!.]*.*")]
    wanted = [path.relative_to(ROOT) for path in ours if "__pycache__" not in path.parts]
    assert [path for path in wanted if not (site / "threadwarden" / path).exists()] == []

    link_requirements(metadata.Distribution.at(next(site.glob("*.dist-info"))), site)
    world.configure(world.telegram, world.slack, web={"port": 0})
    with world.log_file.open("wb") as log:
        world.process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-S", "-c", RUN, "run"),
            env=world.env | {"PYTHONPATH": str(site)},
            cwd=site,
            stderr=log,
        )
    await eventually(lambda: "The board is at" in world.log(), world.log, patience=120)
    await eventually((world.state_dir / "control.sock").exists, world.log)
    assert (await world.ask("summary", "--send"))["ok"]
    for chat in world.chats:
        await chat.expect("Summary")
