import socket
import subprocess
import sys

import psutil
import pytest

from tests.live import wait_until

pytestmark = pytest.mark.slow


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_serve_leaves_no_process_behind(how, server):
    server.start()
    assert "/setup/" in server.log.read_text()
    children = psutil.Process(server.process.pid).children(recursive=True)
    assert len(children) >= 6
    if how == "kill":
        server.process.kill()
    server.stop()
    wait_until(lambda: all(map(has_ended, children)))


def test_a_busy_port_gets_a_clear_message(server):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = server.command("serve", "--port", port)
        done = subprocess.run(command, env=server.environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: Port {port} is already in use.")


@pytest.mark.parametrize("arguments", [["frobnicate"], ["serve", "--port", "x"], ["user", "add", "bo"]])
def test_wrong_usage_exits_with_two(arguments, server):
    done = subprocess.run(server.command(*arguments), env=server.environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_the_web_process_imports_no_torch(server):
    code = (
        "import sys, django; django.setup()\n"
        "from django.urls import get_resolver; get_resolver().check()\n"
        "print([name for name in ('torch', 'transformers') if name in sys.modules])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], env=server.environment, capture_output=True, text=True
    )
    assert done.stdout == "[]\n", done.stderr
