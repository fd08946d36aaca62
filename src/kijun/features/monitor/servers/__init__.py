"""Tracing servers from which `monitor` pulls a period, one module each.

Each official client is an extra, so its module loads only when a source names it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kijun.errors import KijunError
from kijun.files.options import Source
from kijun.i18n import tr

if TYPE_CHECKING:
    from kijun.features.monitor.servers.server import TraceServer


def server_named(source: Source) -> "TraceServer | None":
    """The server that `langfuse:` or `phoenix:PROJECT` names, or None for any other source."""
    if not isinstance(source, str) or not source.startswith(("langfuse:", "phoenix:")):
        return None
    tool = source.partition(":")[0]
    try:
        module = import_module(f"{__name__}.{tool}")
    except ImportError:
        raise KijunError(
            tr("`{source}` needs a client that is not installed.", source=source),
            tr("Install Kijun with the `{extra}` extra.", extra=tool),
        ) from None
    server: TraceServer = getattr(module, tool.capitalize())(source)
    return server
