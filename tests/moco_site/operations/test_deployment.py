import http.client
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import urllib.request

import pytest
import yaml

from tests.live import wait_until, write_scenes
from tests.packaging import ROOT, build_wheel, project_files
from tests.services import free_port

pytestmark = pytest.mark.slow


def fetch(server, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_a_worker_that_shares_no_disk_works_through_s3(postgres, redis, s3, machine, tmp_path):
    shared = {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url, **s3}
    web, remote = machine("web", **shared), machine("remote", **shared)
    token = web.admin_token()
    web.moco("import", "scenes", write_scenes(tmp_path / "scenes", captioned=10, bare=2))
    shutil.rmtree(tmp_path / "scenes")
    web.start("--no-workers")
    remote.start_worker("models,training")

    training = web.moco("train", "scenes", "--method=clipcap", "--set=epochs=2", "--queue")["job"]
    model = web.job(training, token)["result"]["model"]
    precaption = web.moco("precaption", "scenes", "--model", model, "--queue")["job"]
    assert web.job(precaption, token)["result"]["images"] == 2
    assert web.request("POST", "/api/v1/datasets/scenes/claims/", token=token)[1]["suggestions"]
    assert not any((each.folder / "data/files").exists() for each in (web, remote))
    assert web.python(
        "from django.core.files.storage import default_storage\n"
        "print(json.dumps([default_storage.open(Snapshot.objects.first().file_name).obj.content_encoding]))"
    ) == [None]

    assert web.moco("doctor")["ok"]
    web.moco("backup", tmp_path / "backup.zip")
    embedded = machine("embedded")
    embedded.moco("restore", tmp_path / "backup.zip")
    assert embedded.moco("doctor")["ok"]


def test_behind_tls_the_deploy_check_is_clean_and_http_is_sent_on(machine):
    server = machine("server", MOCO_PUBLIC_URL="https://moco.example.org")
    check = subprocess.run(
        server.command("check", "--deploy", "--fail-level", "WARNING"), env=server.environment
    )
    assert check.returncode == 0

    server.port = free_port()
    with server.log.open("w") as log:
        command = server.command("serve", "--no-workers", "--port", server.port)
        server.process = subprocess.Popen(command, env=server.environment, stdout=log, stderr=log)
    wait_until(lambda: "https://moco.example.org/setup/" in server.log.read_text())
    assert fetch(server, "/login/").headers["Location"] == "https://moco.example.org/login/"
    proxied = fetch(server, "/login/", **{"Host": "moco.example.org", "X-Forwarded-Proto": "https"})
    assert (proxied.status, "Secure" in proxied.headers["Set-Cookie"]) == (200, True)
    assert proxied.headers["Strict-Transport-Security"]
    assert fetch(server, "/healthz").status == 200


def test_the_commands_of_the_compose_file_run_a_job(postgres, redis, machine):
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert (
        shlex.join(services["web"]["command"][:4]).replace(" ", '", "') in (ROOT / "Dockerfile").read_text()
    )
    settings = {name: "" for name, value in services["web"]["environment"].items() if value is not None}
    server = machine("stack", **settings | {"DATABASE_URL": postgres.url, "REDIS_URL": redis.url})

    def arguments(service):
        # Defaults are filled in as Compose would, and the web server stays on loopback.
        words = [re.sub(r"\$\{\w+:-(.*)\}", r"\1", word) for word in services[service]["command"]]
        return [word.replace("0.0.0.0", "127.0.0.1") for word in words]

    assert arguments("web")[:2] == ["moco", "serve"]
    server.start(*arguments("web")[2:])
    for service in ("worker", "gpu-worker"):
        *command, queues = arguments(service)
        assert command == ["moco", "worker", "--queues"]
        server.start_worker(queues)
    token = server.admin_token()
    assert server.job(server.moco("demo", "--queue")["job"], token)["status"] == "done"
    wait_until(lambda: server.python("print(Worker.objects.count())") == 7)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_main_job_outside_the_checkout(source, machine, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could lead back to the checkout
    copy = tmp_path / "source"
    for name in project_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        package = build_wheel(copy, tmp_path / "dist")
    else:
        script = (
            "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm copy"
        )
        subprocess.run(script, shell=True, cwd=copy, check=True)
        package = f"git+{copy.as_uri()}"

    # A new environment that borrows the dependencies, but not the editable install of this checkout.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", package]
    subprocess.run(pip, check=True, capture_output=True)
    (next(venv.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(copy)
    monkeypatch.chdir(tmp_path)
    where = subprocess.check_output(
        [venv / "bin/python", "-c", "import datasets; print(datasets.__file__)"], text=True
    )
    assert where.startswith(str(venv))

    server = machine("installed", template=None)
    server.command = lambda *arguments: [venv / "bin/moco", *map(str, arguments)]
    server.moco("import", "scenes", write_scenes(tmp_path / "scenes", captioned=10, bare=2))
    assert server.moco("precaption", "scenes")["images"] == 2
    model = server.moco("train", "scenes", "--method=mae-gso", "--set=epochs=2")["model"]
    assert "CIDEr" in server.moco("evaluate", "scenes", "--model", model, "--metrics=cider")["scores"]
    assert server.moco("export", "scenes", tmp_path / "out")["files"]
    page = urllib.request.urlopen(server.start("--no-workers").url + "/login/").read().decode()
    assert {fetch(server, path).status for path in re.findall(r'"(/static/[^"]+)"', page)} == {200}
