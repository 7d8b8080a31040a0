from __future__ import annotations

from typing import Any

from brine.dunders import functions
from salt.exceptions import CommandExecutionError, SaltRenderError
from salt.utils.files import fopen, mkstemp

# Every template has the job's own.
PROVIDED = ("salt", "opts", "grains", "pillar")


def render_jinja_tmpl(tmplstr: str, context: dict[str, Any], tmplpath: str | None = None) -> str:
    variables = {name: value for name, value in context.items() if name not in PROVIDED}
    saltenv = variables.pop("saltenv", None) or "base"
    try:
        # The comment keeps a first line such as `#!yaml` from choosing the renderers.
        text = functions["slsutil.renderer"](
            string=f"{{##}}{tmplstr}", default_renderer="jinja", saltenv=saltenv, context=variables
        )
    except CommandExecutionError as error:
        raise SaltRenderError(error) from None
    return str(text)


def JINJA(
    tmplsrc: Any,
    from_str: bool = False,
    to_str: bool = False,
    context: dict[str, Any] | None = None,
    tmplpath: str | None = None,
    **variables: Any,
) -> dict[str, object]:
    """Without `to_str`, `data` is the path of a new temporary file."""
    if not from_str or not isinstance(tmplsrc, str):
        with fopen(tmplsrc) if isinstance(tmplsrc, str) else tmplsrc as source:
            tmplsrc = source.read()
    text = render_jinja_tmpl(tmplsrc, {**variables, **(context or {})})
    if to_str:
        return {"result": True, "data": text}
    path = mkstemp()
    with fopen(path, "w") as file:
        file.write(text)
    return {"result": True, "data": path}


TEMPLATE_REGISTRY = {"jinja": JINJA}
