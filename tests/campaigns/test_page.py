"""report.html, in headless Chromium."""

import ast
import json
import shutil
import xml.etree.ElementTree as xml

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.targets import NEW, OLD

MARKUP = "</script><img src=x onerror=document.title=1>]]>"


@pytest.fixture(scope="module")
def campaign(new_program):
    program = new_program()
    kernels = ("log1p_rounds_one_plus_x", "neg_wrong_on_old_versions", "neg_asserts_in_markup")
    apis = (*(f"planted.{each}" for each in kernels), "torch.floor", "torch.bitwise_not")
    return program.fuzz(*apis, calls=800, targets=(OLD, NEW), more=("--junit", program.folder / "junit.xml"))


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(flag)
    options.add_argument("--window-size=1300,900")
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver") or "chromedriver")
    ) as driver:
        yield driver


@pytest.fixture
def page(browser, campaign, tmp_path):
    """The page alone in a folder, so that it can need no other file."""
    browser.get(shutil.copyfile(campaign.folder / "report.html", tmp_path / "page.html").as_uri())
    yield browser
    assert browser.get_log("browser") == []


def one(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def opened(page, finding):
    page.get(f"{page.current_url.partition('#')[0]}#{finding.id}")
    return dict(zip(texts(page, ".detail dt"), texts(page, ".detail dd")))


def found(campaign, op, rank):
    return next(each for each in campaign.ranked(rank) if each.op == op)


def test_verdict_comes_first(page, campaign):
    failing = [each for each in campaign.findings if each.rank in ("crash", "regression", "wrong")]
    assert one(page, "h1").text == f"{len(failing)} findings fail this run"
    assert one(page, "h1").location["y"] < 100


def test_findings_sort_and_filter(page, campaign):
    ids = sorted(each.id for each in campaign.above_suspect)
    assert texts(page, ".finding .rank")[0] == "crash"
    for wanted in (ids, ids[::-1]):
        one(page, "#findings th:nth-child(2) button").click()
        assert texts(page, ".finding button") == wanted
    Select(one(page, "[aria-label=Rank]")).select_by_value("wrong")
    Select(one(page, "[aria-label=Target]")).select_by_value(NEW)
    assert {each.split("-")[0] for each in texts(page, ".finding button")} == {"log1p"}
    one(page, "#findings input").send_keys("no such words")
    assert texts(page, "#findings [role=status]") == ["Nothing matches."]


def test_finding_shows_its_values_targets_and_a_reproducer_to_copy(page, campaign):
    finding = found(campaign, "neg", "wrong")
    facts = opened(page, finding)
    assert (facts["Observed"], facts["True value"]) == (
        finding.element["observed"],
        finding.element["expected"],
    )
    assert (facts["Trigger"], facts["Fails on"], facts["Passes on"]) == (", ".join(finding.trigger), OLD, NEW)
    page.execute_cdp_cmd(
        "Browser.grantPermissions", {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
    )
    one(page, "button.copy").click()
    copied = page.execute_async_script("navigator.clipboard.readText().then(arguments[0])")
    assert copied == (campaign.folder / finding.reproducer).read_text()


def test_plot_shows_where_the_error_leaves_its_bound(page, campaign):
    finding = found(campaign, "log1p", "wrong")
    opened(page, finding)
    points = finding.curve["points"]
    past = [error > bound for _, error, bound in points]
    assert past[0], "log(1 + x) loses more the smaller x is"
    assert len(page.find_elements(By.CSS_SELECTOR, ".detail path.past")) == sum(past)
    assert len(one(page, ".detail polyline.bound").get_attribute("points").split()) == len(points) > 30
    assert len(page.find_elements(By.CSS_SELECTOR, "#time polyline")) == 2


def test_matrix_shows_what_was_not_judged(page):
    assert {each.rstrip("✕✓·") + each[-2:] for each in texts(page, "#matrix tbody tr")} == {
        "bitwise_not··",
        "floor✓✓",
        "log1p✕✕",
        "neg✕✕",
        "sparse_floor✓✓",
    }
    Select(one(page, "[aria-label=Ops]")).select_by_value("Not judged at all")
    assert texts(page, "#matrix td.name") == ["bitwise_not"]


def test_text_from_a_library_stays_text(page, campaign):
    finding = found(campaign, "neg", "crash")
    opened(page, finding)
    assert MARKUP in texts(page, ".finding .words")[0]
    assert MARKUP in texts(page, "pre")[0]
    assert page.find_elements(By.TAG_NAME, "img") == []
    assert any(
        MARKUP in each.text for each in xml.parse(campaign.folder.parent / "junit.xml").iter("failure")
    )
    assert "exit" not in ast.dump(ast.parse((campaign.folder / finding.reproducer).read_bytes()))


def test_light_and_dark(page):
    def is_dark():
        return int(one(page, "body").value_of_css_property("background-color")[5:].split(",")[0]) < 128

    for scheme in ("dark", "light"):
        page.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        assert is_dark() == (scheme == "dark")
    one(page, "#theme").click()
    assert is_dark()


def test_a_thousand_findings(ulpfuzz, page, campaign):
    finding = next(each for each in campaign.report["findings"] if each["op"] == "log1p")
    # Findings that share values, operators or an API would be grouped as duplicates.
    signature = finding["signature"] | {"fingerprint": ""}
    unrelated = finding | {"rank": "wrong", "signature": signature, "operators": []}
    findings = [unrelated | {"id": f"op{i:03}-0", "op": f"op{i}", "apis": [f"op{i}"]} for i in range(1000)]
    ulpfuzz.write("report.json", json.dumps({**campaign.report, "findings": findings}))
    assert ulpfuzz.run("report", ".", "--out", "many").returncode == 0
    page.get((ulpfuzz.folder / "many" / "report.html").as_uri())
    assert one(page, "h1").text == "1,000 findings fail this run"
    while (more := one(page, "#findings [role=status] + button")).is_displayed():
        more.click()
    assert len(texts(page, ".finding")) == 1000
    one(page, "#findings input").send_keys("op731")
    assert texts(page, ".finding button") == ["op731-0"]
