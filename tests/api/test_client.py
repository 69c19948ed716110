"""The client's documented example, run where only the client is installed, and the page of API docs."""

import re
import subprocess
import sysconfig
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect
from pycocotools.coco import COCO

from tests.live import PASSWORD, write_scenes
from tests.packaging import ROOT, build_wheel


def link_requirements(package, site):
    """Put what a package requires into `site`, from this environment, so that nothing is downloaded."""
    for requirement in map(Requirement, package.requires or []):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            needed = distribution(requirement.name)
            assert needed.version in requirement.specifier
            for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(needed.locate_file(top))
            link_requirements(needed, site)


@pytest.fixture
def run_script(tmp_path):
    """Runs Python code in an environment that has only the client and what it requires."""
    venv.create(home := tmp_path / "environment", symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    zipfile.ZipFile(build_wheel(ROOT / "client", tmp_path)).extractall(site)
    link_requirements(Distribution.at(next(site.glob("*.dist-info"))), site)

    def run(code, **environment):
        command = [home / "bin/python", "-I", "-c", code]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


MISHAPS = """
import importlib.util, moco_client.uploads
assert not any(map(importlib.util.find_spec, ["django", "torch"]))
assert len(list(dataset.images(page_size=7))) == 23
moco_client.uploads.FILES_PER_REQUEST = 4
assert moco.create_dataset("Again").upload("photos")["images_added"] == 23
for attempt in (lambda: dataset.upload("model.safetensors"), lambda: Client(token="wrong").datasets()):
    try:
        attempt()
    except MocoError as error:
        print(type(error).__name__, error)
"""


@pytest.mark.slow
def test_the_example_goes_from_a_folder_to_an_export(
    server, run_script, tiny_encoders, tiny_folders, tmp_path
):
    server.environment |= {"HF_HUB_CACHE": str(tiny_folders / "cache"), "HF_HUB_OFFLINE": "1"}
    token = server.admin_token()
    write_scenes(tmp_path / "photos", captioned=20, bare=3)
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S)

    printed = run_script(example + MISHAPS, MOCO_URL=server.start().url, MOCO_TOKEN=token)

    assert "23 images, 100 captions, []" in printed and "CIDEr: " in printed and "['bo']" in printed
    assert "Did you mean epochs?" in printed and "JobFailed Nothing could be imported" in printed
    assert "MocoError This token is unknown" in printed
    zipfile.ZipFile(tmp_path / "export.zip").extractall(out := tmp_path / "export")
    splits = {path.stem.removeprefix("captions_"): COCO(path) for path in out.glob("annotations/*.json")}
    assert sum(len(coco.anns) for coco in splits.values()) == 100
    assert all((out / "test" / image["file_name"]).exists() for image in splits["test"].imgs.values())


@pytest.mark.browser
def test_the_docs_work_offline_and_can_send_a_request(server, open_page):
    server.moco("user", "add", "ada", "--role=admin", "--password-stdin", stdin=PASSWORD)
    page = open_page(server.start("--no-workers"), "ada")
    page.goto("/api/v1/docs/")
    page.get_by_placeholder("Filter by tag").fill("People")  # Only the groups in view are drawn.
    page.locator("#operations-People-api_v1_tokens_create").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(re.compile(r'201.*"token"', re.S))
