"""The commands that the Markdown pages show."""

import re

from .mirror import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_PIPELINE_STEP = re.compile(r"^ *- (?:run: )?(modelmirror .*)", re.MULTILINE)


def scripts_of(page):
    """Each shell block, and each step of a pipeline file that calls modelmirror."""
    for language, text in _BLOCK.findall((ROOT / page).read_text()):
        if language == "sh":
            yield text.replace("\\\n", "")
        elif language == "yaml":
            yield from _PIPELINE_STEP.findall(text)


def links_of(page):
    """The (path, anchor) of each link within the repository."""
    prose = _BLOCK.sub("", (ROOT / page).read_text())
    for target in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose):
        path, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", _BLOCK.sub("", path.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
