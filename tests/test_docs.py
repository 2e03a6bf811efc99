"""The manual's `sh` and `python` blocks run, page by page, in a folder with the files that they name."""

import re
import shlex
import shutil

import pytest

from tests.support import PORTRAIT, ROOT
from trtface.cli.parser import parse

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "calib/README.md"]
QUICKER = {"train": ["--minutes", "0.02", "--crop", "160"], "bench": ["--seconds", "0.1"]}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, *languages):
    return re.findall(rf"^```({'|'.join(languages)})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh", "python")], ids=lambda page: page.name)
def test_its_commands_run(page, cli, rtx, photos, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(PORTRAIT, "photo.jpg")
    shutil.copy(clip, "clip.mp4")
    shutil.copytree(photos, "photos")
    (labelled := tmp_path / "labelled").mkdir()
    shutil.copy(PORTRAIT, labelled)
    (labelled / "labels.txt").write_text("astronaut.jpg\n1\n180 60 90 115\n")
    for language, text in blocks(page, "sh", "python"):
        if language == "python":
            exec(text, {})
            continue
        for line in text.splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "trtface"
            result = cli(*words, *QUICKER.get(words[0], []))
            # Whatever the gate makes of this machine's speed is no matter here.
            judged = words[0] == "bench" and re.search(
                "^(passed|failed|inconclusive): |no baseline at", result.out + result.err, re.M
            )
            assert result.status == 0 or judged, f"{line}\n{result.err}"


@every_page
def test_the_commands_that_need_hardware_at_least_parse(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    for _, text in blocks(page, "console"):
        for program, rest in re.findall(r"(?:\$|&&) (trtface|build-engine) ([^&\n]*)", text):
            assert parse([program] * (program != "trtface") + shlex.split(rest, comments=True)).command


@every_page
def test_its_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
