"""The templates that the static and the served page share."""

from typing import Any

import jinja2

from dxm2vts.build.review.catalogue import Catalogue

PICTURES = ".review"  # Hidden, so that nothing that looks for footage in the folder takes these for some.
_templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "web"), autoescape=True)


def render(template: str, catalogue: Catalogue, listing: dict[str, Any], **values: Any) -> bytes:
    text = _templates.get_template(template).render(title=catalogue.folder.resolve().name, listing=listing, **values)
    return text.encode(errors="replace")
