"""Each kind of report in headless Chromium. With HARMONIUM_SCREENSHOTS=FOLDER, pictures of the pages are kept there."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from sklearn.datasets import load_digits

import harmonium as hm

MARKUP = "<img src=http://localhost:9/a onerror=alert(1)>"
SHORT = {"epochs": 30, "random_state": 0}
DEEP = {"pretraining_epochs": 20} | SHORT

MEASURE = """
const light = colour => {
  const [r, g, b] = colour.match(/[\\d.]+/g).map(x => ((x / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
};
const paper = light(getComputedStyle(document.body).backgroundColor);
const texts = [...document.querySelectorAll('body *')].filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()));
const shown = texts.filter(e => e.getClientRects().length && !e.closest('svg'));
const labels = [...document.querySelectorAll('svg text')].filter(e => !e.hasAttribute('transform'));
return {
  paper,
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  contrast: Math.min(...shown.map(e => light(getComputedStyle(e).color) / paper).map(x => Math.max(x, 1 / x))),
  smallest: Math.min(...shown.map(e => parseFloat(getComputedStyle(e).fontSize)),
                     ...labels.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a)),
  broken: [...document.images].filter(image => !image.naturalWidth).length,
  text: document.body.textContent,
  height: document.documentElement.scrollHeight,
};
"""


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not program or not driver:
        pytest.skip("the reports' test needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.add_argument("--headless")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as made:
        yield made


def case(kind, table):
    """A fitted model, the arguments of its report, and whether the page must show the markup."""
    digits, random = load_digits(), np.random.default_rng(0)
    pictures, names = digits.images[:400] / 16, np.array([MARKUP, *"abcdefghi"])[digits.target[:400]]
    words = [f"{'cats purr and sleep' if row % 2 else 'markets fell as stocks slid'} today" for row in range(80)]
    match kind:
        case "pictures":
            return hm.RBM(16, **SHORT).fit(pictures), [pictures], False
        case "table":
            frame = table.rename(columns={"size": MARKUP})
            return hm.RBM(8, **SHORT).fit(frame), [frame], True
        case "documents":
            return hm.RBM(4, **SHORT).fit(words), [words], False
        case "sequences":
            family = ["".join(row) for row in random.choice(list("ACDEFW-"), (200, 14))]
            return hm.RBM(4, **SHORT).fit(family), [family], False
        case "deep":
            return hm.DBM((16, 8), **DEEP).fit(pictures), [pictures], False
        case "autoencoder":
            return hm.Autoencoder((16, 2), **DEEP).fit(pictures), [pictures], False
        case "classifier":
            return hm.Classifier(hm.RBM(16, **SHORT), **SHORT).fit(pictures, names), [pictures, names], True
        case "tags":
            rows = {"image": pictures, "tags": pd.DataFrame({"tags": [f"digit, {name}" for name in names]})}
            return hm.Multimodal(16, **SHORT).fit(rows), [rows], True
        case "captions":
            rows = {"image": pictures, "text": [f"a digit {name}" for name in names]}
            return hm.Captioner(8, factors=8, epochs=2, random_state=0).fit(rows), [rows], True
        case "gated":
            rows = {"x": pictures, "y": pictures[:, ::-1]}
            return hm.GatedRBM(4, factors=16, **SHORT).fit(rows), [rows], False
        case _:
            return hm.CovarianceRBM((8, 4), epochs=3, visible_units="gaussian").fit(pictures), [pictures], False


KINDS = "pictures table documents sequences deep autoencoder classifier tags captions gated covariance"


@pytest.mark.parametrize("kind", KINDS.split())
def test_the_page_is_readable_and_self_contained(kind, browser, table, tmp_path):
    model, arguments, has_markup = case(kind, table)
    result = model.report(*arguments, page := tmp_path / "report.html", steps=20)
    assert result.html == page.read_text() and "<iframe sandbox" in result._repr_html_()
    browser.get_log("performance")
    browser.get(page.as_uri())
    for width, scheme in (360, "light"), (360, "dark"), (1280, "light"), (1280, "dark"):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        found = browser.execute_script(MEASURE)
        assert (found["paper"] < 0.2) == (scheme == "dark")
        assert found["overflow"] == found["broken"] == 0 and found["contrast"] >= 4.5 and found["smallest"] >= 8
        assert not has_markup or MARKUP in found["text"]
        if folder := os.environ.get("HARMONIUM_SCREENSHOTS"):
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | {"height": found["height"]})
            browser.save_screenshot(Path(folder, f"{kind}-{width}-{scheme}.png"))
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = {each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"}
    assert {url for url in asked if not url.startswith("data:")} == {page.as_uri()}
