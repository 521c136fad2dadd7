"""`serve`."""

import gc
import socket
from collections.abc import Callable
from typing import Any

from fitwright.api.arguments import AnyModel, Options, opened
from fitwright.core import options as checked
from fitwright.core.errors import FitwrightError
from fitwright.core.extras import require_extra
from fitwright.core.files import PathLike
from fitwright.core.progress import log
from fitwright.learners.portable.members import Effort
from fitwright.model.tasks.base import Decoding
from fitwright.serving.options import ServeOptions
from fitwright.serving.service import Service
from fitwright.verbs.predict import PredictOptions

SHORTEST_TOKEN, MOST_CONNECTIONS = 16, 2000


def serve(
    model: AnyModel | PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    options: Options | None = None,
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Answer requests over HTTP until Ctrl-C.

    Args:
        model: Any model, or its path.
        host: The address to listen on. Any but this machine's own needs a token.
        port: 0 takes a free one.
        token: What requests must send as `Authorization: Bearer TOKEN`.
        options: The limits on requests, and the options of `predict`.
        on_ready: Gets the server's URL once it listens.
    """
    require_extra("serve")
    from fitwright.serving.app import app_for
    from fitwright.serving.guard import is_loopback

    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and token.isascii() and " " not in token
    ):
        raise FitwrightError(
            f"A token needs {SHORTEST_TOKEN} ASCII characters or more, and no space."
        )
    if not (token or is_loopback(host)):
        raise FitwrightError(
            f"On {host}, other machines could use the model. Set a secret in the variable "
            "FITWRIGHT_TOKEN, or give it as the token."
        )
    checked.refuse_unknown(options := options or {}, ServeOptions, PredictOptions, Decoding, Effort)
    others = {
        key: value for key, value in options.items() if key not in checked.names(ServeOptions)
    }
    app = app_for(Service.of(opened(model), others), token, checked.build(ServeOptions, options))
    run(app, host, port, on_ready)


def run(app: Any, host: str, port: int, on_ready: Callable[[str], object] | None) -> None:
    import uvicorn

    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError) as error:
        raise FitwrightError(
            f"Cannot listen on {host}, port {port}: {error}. Try another --port."
        ) from None
    with listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving on %s. Ctrl-C stops it.", url)
        if on_ready:
            on_ready(url)
        settings: dict[str, Any] = {
            "access_log": False,
            "proxy_headers": False,
            "server_header": False,
            "timeout_graceful_shutdown": 5,
        }
        config = uvicorn.Config(
            app, log_level="warning", limit_concurrency=MOST_CONNECTIONS, ws="none", **settings
        )
        gc.freeze()  # or each full collection would hold up all requests to look at the libraries
        try:
            uvicorn.Server(config).run([listener])
        finally:
            gc.unfreeze()
