"""The listening socket. The supervisor owns it, so connections wait while the web server restarts."""

import contextlib
import errno
import socket

from moco_common.errors import MocoError

EVERY_ADDRESS = ("0.0.0.0", "::")


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise MocoError(
                f"Port {port} is already in use. Stop the program that has it, or choose another with --port."
            ) from error
        raise MocoError(f"Cannot listen on {host}:{port}: {error.strerror}.") from error


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{'localhost' if host in EVERY_ADDRESS else _bracketed(host)}:{port}"


def host_names(host: str) -> list[str]:
    """Return the names under which people reach a server that listens on `host`."""
    if host not in EVERY_ADDRESS:
        return [_bracketed(host)]
    name = socket.gethostname()
    names = [name, f"{name}.local"]
    with contextlib.suppress(OSError):  # a machine need not be able to resolve its own name
        names += socket.gethostbyname_ex(name)[2]
    return names


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
