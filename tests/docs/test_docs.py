"""The manual's links, paths, flags and excerpts, against the tree and the programs."""

import functools
import re

import pytest
from programs import SOURCE, run

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"\b(gnn-(?:ingest|info|train|predict|partition|bench [a-z]+))\b([^`#&|\n]*)")
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
FOLDERS = "|".join(path.name for path in SOURCE.iterdir() if path.is_dir() and not path.name.startswith("build"))

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose(page), re.M)
    }


@functools.cache
def flags_of(command):
    result = run(*command.split(), "--help")
    assert result.returncode == 0, result.stderr
    return {"--help", *FLAG.findall(result.stdout)}


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


@every_page
def test_paths_exist(page):
    paths = re.findall(rf"(?<![\w/.-])(?:{FOLDERS})/[\w/*-]*\.(?:c|h|cu|cuh|cpp|def|py|sh)\b", page.read_text())
    assert [path for path in paths if "NAME" not in path and not any(SOURCE.glob(path))] == []


@every_page
def test_commands_have_the_flags_that_they_are_shown_with(page):
    text = page.read_text()
    code = [block.replace("\\\n", " ") for kind, block in FENCE.findall(text) if kind == "sh"]
    for command, rest in COMMAND.findall("\n".join(code + re.findall(r"`([^`]*)`", prose(page)))):
        assert set(FLAG.findall(rest)) - flags_of(command) == set(), command + rest


def test_excerpts_are_of_the_files_that_they_name():
    """A line `// PATH` starts an excerpt, and `...` stands for what it leaves out."""
    blocks = [block for kind, block in FENCE.findall((SOURCE / "docs" / "architecture.md").read_text()) if kind == "c"]
    excerpts = re.findall(r"^// ([\w/.]+).*\n((?:(?!// ).*\n)+)", "".join(blocks), re.M)
    assert excerpts
    for path, excerpt in excerpts:
        pattern = ".*?".join(re.escape("".join(piece.split())) for piece in excerpt.split("..."))
        assert re.search(pattern, "".join((SOURCE / path).read_text().split())), f"{path}:\n{excerpt}"
