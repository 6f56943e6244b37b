"""One HTML page that holds all it needs, from a template that extends `base.html`."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from regot import __version__
from regot.io.files import FilePath, atomic

PLOT_OPTIONS = {"displaylogo": False, "showSendToCloud": False, "responsive": True}


def write_page(path: FilePath, template_name: str, **context: Any) -> None:
    """Render a template, whole or not at all. Text is escaped; `{{ figure | plot }}` draws."""
    parts = _templates().get_template(template_name).generate(context, date=_now())
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(parts)


def _now() -> str:
    return datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("regot.visual"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"plot": _plot, "settings": _settings}
    templates.globals |= {"plotly_js": Markup(get_plotlyjs()), "version": __version__}
    return templates


def _settings(values: Mapping[str, Any]) -> str:
    """Those that were set, in one line."""
    texts = []
    for name, value in values.items():
        if isinstance(value, tuple):
            value = ",".join(value) or None
        if value is not None and (value is not False or name == "refine"):
            word = ("no", "yes")[value] if isinstance(value, bool) else value
            texts.append(f"{name.replace('_', ' ')}: {word}")
    return "; ".join(texts)


def _plot(figure: Figure) -> Markup:
    return Markup(
        figure.to_html(
            config=PLOT_OPTIONS,
            include_plotlyjs=False,
            full_html=False,
            default_height="420px",
            post_script="document.getElementById('{plot_id}').dataset.drawn = 'true';",
        )
    )
