"""Renders a report as one HTML page. Everything that a user named is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from augbridge.comparing import charts, pictures


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(charts=charts, pictures=pictures, **values)
