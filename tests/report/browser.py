"""Reports in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=5000 --dump-dom"
)
# Runs first, so that it hears the report's own faults.
PROBE = """<script>
const faults = [];
addEventListener("error", (event) => faults.push(event.message));
const all = (selector) => [...document.querySelectorAll(selector)];
const shown = (selector) => all(selector).filter((node) => node.checkVisibility());
const type = (text, box = all("input")[0]) => {
  box.value = text;
  box.dispatchEvent(new Event("input", { bubbles: true }));
};
const click = async (node) => {
  node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  await new Promise((done) => setTimeout(done, 20));
};
addEventListener("load", async () => {
  const result = await (async () => { STEPS })().catch((fault) => faults.push(`${fault}`));
  document.body.dataset.seen = JSON.stringify({ result, faults });
});
</script>"""


def browse(page, steps, folder, width=1200):
    """What the JavaScript `steps` return on the page."""
    if not CHROMIUM:
        pytest.skip("Chromium is not on the PATH")
    file = folder / "probed.html"
    file.write_text(
        page.replace("</title>", "</title>" + PROBE.replace("STEPS", steps), 1), "utf-8"
    )
    flags = [*FLAGS.split(), f"--user-data-dir={folder / 'profile'}", f"--window-size={width},900"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run([CHROMIUM, *flags, file.as_uri()], capture_output=True, timeout=120)
    found = re.search(r'<body data-seen="([^"]*)"', done.stdout.decode())
    assert found, done.stderr.decode()
    seen = json.loads(html.unescape(found[1]))
    assert not seen["faults"]
    return seen["result"]
