"""The manual holds together: its links work, its reference is current, and its tutorial runs."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs/README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "benchmarks/README.md", *MANUAL]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yield the file and the anchor of each link that stays in the repository."""
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for target, anchor in links(page):
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {target.name}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    listed = {target for target, _ in links(INDEX)}
    assert [page for page in MANUAL if page != INDEX and page.resolve() not in listed] == []


def test_the_generated_pages_are_current():
    generate = runpy.run_path(str(ROOT / "docs/reference/generate.py"))["generate"]
    stale = [page.name for page, text in generate().items() if page.read_text() != text]
    assert stale == [], "run `make docs`"


def test_the_tutorial_prints_what_it_shows(tmp_path):
    page = (ROOT / "docs/start/tutorial.md").read_text()
    install, *steps = re.findall(r"(?s)```sh\n(.*?)```", page)
    assert "pip install" in install  # The tests' own environment takes the place of this step.
    script = "\n".join([f'runlore() {{ "{sys.executable}" -m runlore "$@"; }}', *steps])
    printed = subprocess.check_output(
        ["bash", "-ec", script], cwd=ROOT, env=os.environ | {"TMPDIR": str(tmp_path)}, text=True
    )
    shown = "".join(re.findall(r"(?s)```text\n(.*?)```", page)).splitlines()
    assert [line for line in shown if line != "..." and line not in printed] == []
