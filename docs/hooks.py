"""MkDocs hooks that bring the pages outside docs/ into the site. Links are written for the repository, and mapped."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
SOURCES = {"index.md": ROOT / "README.md", "changelog.md": ROOT / "CHANGELOG.md"}
SOURCES |= {f"examples/{readme.parent.name}.md": readme for readme in ROOT.glob("plugins/*/README.md")}
PLACES = {source: DOCS / name for name, source in SOURCES.items()}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, source in SOURCES.items():
        files.append(File.generated(config, name, abs_src_path=str(source)))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    place = DOCS / page.file.src_uri
    source = SOURCES.get(page.file.src_uri, place)

    def mapped(link: re.Match[str]) -> str:
        target = (source.parent / link[0]).resolve()
        if target.is_dir():
            target /= "README.md"
        return Path(os.path.relpath(PLACES.get(target, target), place.parent)).as_posix()

    return LINK.sub(mapped, markdown)
