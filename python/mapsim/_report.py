"""The HTML report, as notebooks show it."""

import html
import os

from . import _core
from ._calls import Request, flags_of
from ._words import word_of


class Report:
    """One page that works offline. As the last value of a notebook's cell, it shows there."""

    def __init__(self, page: str, height: int = 900) -> None:
        self.html = page
        self.height = height
        """Of its frame in a notebook, in pixels."""

    def __repr__(self) -> str:
        return f"<mapsim.Report of {len(self.html):,} characters; save() writes it>"

    def _repr_html_(self) -> str:
        # A frame of its own keeps the page's script and styles apart from the notebook's.
        style = f"width:100%;height:{int(self.height)}px;border:0"
        rights = 'sandbox="allow-scripts" allow="clipboard-write *"'
        return f'<iframe title="mapsim report" {rights} style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """The file appears whole or not at all. A name that ends in .gz or .zst is compressed.

        It replaces a file that is no report only with `force`.
        """
        request = Request("save", flags_of("report"), {"force": force})
        request.operands.append(word_of(os.fspath(path)))
        _core.write(request, self.html.encode())
