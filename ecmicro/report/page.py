"""The report as one HTML file that needs no network."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from ecmicro import __version__
from ecmicro.report.content import Listing, Picture, Section

DOTS_PER_INCH = 150


def write_report(
    path: Path, title: str, subtitle: str, sections: Sequence[Section], map_file: str | None = None
) -> None:
    """Write the sections under their gathered conclusions."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["image_url"] = _image_url
    environment.tests["picture"] = lambda block: isinstance(block, Picture)
    environment.tests["listing"] = lambda block: isinstance(block, Listing)
    page = environment.get_template("report.html").render(
        title=title, subtitle=subtitle, sections=sections, map_file=map_file, version=__version__
    )
    path.write_text(page, encoding="utf-8")


def drawn(section: Section) -> Section:
    """Return the section as plain data, with images in place of its figures."""
    blocks = [
        replace(b, figure=_image_url(b)) if isinstance(b, Picture) else b for b in section.blocks
    ]
    return replace(section, blocks=blocks)


def _image_url(picture: Picture) -> str:
    if isinstance(picture.figure, str):
        return picture.figure
    image = io.BytesIO()
    # A label in a script that the font lacks is drawn as boxes; the tables still spell it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        picture.figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
