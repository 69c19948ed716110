import zipfile

from tests.packaging import ROOT, build_wheel, project_files

PACKAGES = ("moco_site/", "moco_common/", "captioning/", "datasets/", "worker/")


def test_the_wheel_carries_the_packages_templates_and_static_files(tmp_path):
    names = project_files()
    wanted = {name for name in names if name.startswith(PACKAGES)}
    wanted |= {f"moco_site/{name}" for name in names if name.startswith(("templates/", "static/"))}
    with zipfile.ZipFile(build_wheel(ROOT, tmp_path)) as wheel:
        carried = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert carried == wanted
    assert {"moco_site/templates/base.html", "moco_site/static/site/site.css"} <= carried
