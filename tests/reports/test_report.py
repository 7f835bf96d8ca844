import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from toy_models import ising_snapshots

from phaselens.interpret import explain
from phaselens.physics import make_dataset
from phaselens.reports import write_report

HOSTILE = ["<script>document.title='ran'</script>", r"$\frac{ & \"x"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def in_browser(page, tmp_path):
    """The page once Chromium has loaded it, with each image's decoded width as an attribute."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    probe = tmp_path / "probe.html"
    probe.write_text(
        f'<iframe src="{page.as_uri()}" onload="const page = this.contentDocument;'
        "for (const image of page.images) image.dataset.width = image.naturalWidth;"
        'document.body.innerHTML = page.documentElement.innerHTML"></iframe>'
    )
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/user",
    ]
    shown = subprocess.run([*command, probe.as_uri()], capture_output=True, check=True, timeout=120)
    return Page(shown.stdout.decode())


def test_the_page_shows_the_finding_and_every_picture_offline(localization, tmp_path):
    page = in_browser(write_report(localization, tmp_path / "report"), tmp_path)
    assert localization.finding in page.text
    images = [attrs for tag, attrs in page.tags if tag == "img"]
    assert len(images) >= 10
    assert all(int(image["data-width"]) > 100 for image in images)
    links = [attrs[name] for _, attrs in page.tags for name in ("src", "href") if name in attrs]
    assert all(link.startswith("data:") for link in links)

    numbers = json.loads((tmp_path / "report/results.json").read_text())
    assert numbers["best_observable"] == "ipr"
    assert numbers["tied_with"] == localization.tied_with
    assert f"{numbers['test_accuracy']:.1%}" in page.text


def test_users_names_stay_text(tmp_path):
    temperatures = np.repeat([1.8, 2.2, 2.6, 3.5], 80)
    spins = ising_snapshots(temperatures, size=6)
    dataset = make_dataset(
        spins,
        np.repeat([HOSTILE[0], "", "", HOSTILE[1]], 80),
        parameters={"<b>$T_$": temperatures},
        observables={"<img src=x>$_$": spins[:, 0, 0]},
    )
    result = explain(dataset, controls=False)
    page = in_browser(write_report(result, tmp_path / "report", command="<u>"), tmp_path)
    for shown in (page, Page(result._repr_html_())):
        assert not {"script", "b", "u"} & {tag for tag, _ in shown.tags}
        assert all(name in shown.text for name in [*HOSTILE, "<img src=x>"])


def test_an_earlier_report_is_kept_whole(localization, tmp_path):
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(FileExistsError):
        write_report(localization, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
