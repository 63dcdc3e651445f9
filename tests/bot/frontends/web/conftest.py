import os
import shutil

import pytest

from harness.board import board_of
from harness.waiting import PATIENCE

# Only loopback resolves, whatever the browser would like to ask its maker.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture
async def board(world):
    async with board_of(world) as board:
        yield board


@pytest.fixture
async def page():
    """A page in real Chromium. Any script error, or breach of the CSP, fails the test."""
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not installed")
    assert chromium, "CI needs chromium"
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=PATIENCE * 1000)
    async with async_playwright() as playwright:
        flags = [LOOPBACK_ONLY, "--disable-gpu", "--disable-quic"]
        browser = await playwright.chromium.launch(executable_path=chromium, args=flags)
        page, errors = await browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
        yield page
        await browser.close()
    assert errors == []
