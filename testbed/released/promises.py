"""Which incompatible changes break a promise."""

import re

from testbed.released.checkout import Checkout


def unexplained(breaks: list[str], old: Checkout, changelog: str) -> list[str]:
    """Those of a name that the release's manual shows, unless the changelog has an upgrade step."""
    pages = [old.root / "README.md", *old.root.glob("docs/**/*.md")]
    manual = " ".join(page.read_text() for page in pages if page.name != "architecture.md")

    def is_promised(change: str) -> bool:
        flag = re.search(r"--[\w-]+", change)
        names = re.findall(r"[A-Za-z]\w*", change.split()[0].replace("__init__", ""))
        name = rf"(?<![\w-]){flag[0] if flag else names[-1]}"
        is_explained = re.search(rf"{name}` (is removed|has changed)", changelog)
        return bool(re.search(rf"{name}(?![\w-])", manual)) and not is_explained

    return list(filter(is_promised, breaks))
