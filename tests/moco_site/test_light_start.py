"""The web app works before the packages for models are there, and says so."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from moco_site.server import packages

ROOT = Path(__file__).parents[2]
MODEL_PACKAGES = {
    "faiss-cpu",
    "num2words",
    "open_clip_torch",
    "peft",
    "timm",
    "torch",
    "torchvision",
    "transformers",
}
WITHOUT_THEM = """
import sys
for name in ("faiss", "num2words", "open_clip", "peft", "timm", "torch", "torchvision", "transformers"):
    sys.modules[name] = None
from moco_site.cli import main
for command in ("demo", "split demo --ratios=8,1,1", "export demo OUT", "train demo --method=clipcap"):
    sys.argv[1:] = command.replace("OUT", {out!r}).split()
    main()
"""


def test_the_web_list_has_every_package_but_those_for_models():
    pinned, web = (
        set(re.findall(r"^\w[\w-]*", (ROOT / name).read_text(), re.MULTILINE))
        for name in ("requirements.txt", "requirements-web.txt")
    )
    assert (pinned - web, web - pinned) == (MODEL_PACKAGES, set())


@pytest.mark.slow
def test_without_torch_only_model_work_fails(tmp_path):
    code = WITHOUT_THEM.format(out=str(tmp_path / "out"))
    environment = {"MOCO_DATA_DIR": str(tmp_path / "data")}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert (tmp_path / "out").exists()
    assert done.stderr.strip().endswith(
        "needs the package torch, which is not installed here. Run scripts/setup."
    )


def test_pages_say_how_the_installation_stands(admin, annotator, signed_in, tmp_path, monkeypatch):
    script = tmp_path / "setup"
    script.write_text(
        f"#!/bin/sh\n[ -e {tmp_path}/tried ] && exit\ntouch {tmp_path}/tried\necho 'No route' >&2\nexit 1"
    )
    script.chmod(0o755)
    after_failure = []
    monkeypatch.setattr(
        packages.time,
        "sleep",
        lambda _: after_failure.extend(signed_in(each).get("/").text for each in (admin, annotator)),
    )
    packages.note_start()
    assert "still being installed" in signed_in(annotator).get("/").text
    packages.install(str(script))
    assert [("could not be installed" in page, "No route" in page) for page in after_failure] == [
        (True, True),
        (True, False),
    ]
    assert "packages for models" not in signed_in(admin).get("/").text
