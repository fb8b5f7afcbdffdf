import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import ecmicro as ec
from ecmicro.study.stages import STAGES

NASTY = "<img src=x onerror=window.ran=1></script>{{ 2+3 }}{% x %}`${window.ran=1}`\\'\""
SKIPPED = [
    stage.name
    for stage in STAGES
    if stage.name not in ("areas", "inputs", "zones", "compare", "kriging")
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder, city = tmp_path_factory.mktemp("pages"), ec.simulate_city(60, months=24)
    city.usage.to_csv(folder / "usage.csv", index=False)
    city.areas.assign(name=NASTY, official_zone=city.areas.official_zone + NASTY).to_file(
        folder / "areas.gpkg"
    )
    (folder / "study.toml").write_text(
        f"title = '''{NASTY} '''\nskip = {SKIPPED}\nusage.files = 'usage.csv'\n"
        "areas.file = 'areas.gpkg'\nzones.compare = 'official_zone'\n"
    )
    return ec.run_study(folder / "study.toml", folder / "out").folder


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--no-sandbox"])


def opened(browser, path, leaflet=None):
    """Open a page, with Leaflet served from a folder and every other request refused."""
    page, requests, errors = browser.new_page(), [], []

    def answer(route):
        requests.append(url := route.request.url)
        if leaflet and "/dist/" in url:
            route.fulfill(path=Path(leaflet, "dist", url.partition("/dist/")[2]))
        else:
            route.abort()

    page.route(lambda url: url.startswith("http"), answer)
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    return page, requests, errors


def test_the_report_needs_no_network_and_shows_users_text_as_text(browser, results):
    page, requests, errors = opened(browser, results / "report.html")
    assert (requests, errors, page.evaluate("window.ran")) == ([], [], None)
    assert page.inner_text("h1").strip() == NASTY
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 500)")
    assert "3 zones" in page.inner_text(".conclusions:not(.cautions) li")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_map_has_its_layers_and_shows_users_text_as_text(browser, results):
    if not (leaflet := os.environ.get("ECMICRO_LEAFLET")):
        pytest.skip("ECMICRO_LEAFLET is not set")
    page, requests, errors = opened(browser, results / "map.html", leaflet)
    assert page.locator("path.leaflet-interactive").count() == 60
    page.locator("path.leaflet-interactive").nth(7).hover()
    assert NASTY in page.inner_text(".leaflet-tooltip")
    for layer in ("Income", "Estimated use", "Uncertainty"):
        page.locator(".leaflet-control-layers-base label", has_text=layer).click()
        assert page.inner_text(".legend b").startswith(layer)
    assert page.locator("img.leaflet-image-layer").count() == 1
    assert (errors, page.evaluate("window.ran")) == ([], None)
    assert all("leaflet" in url for url in requests)
