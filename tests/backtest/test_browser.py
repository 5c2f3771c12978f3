"""The report in headless Chromium."""

import shutil

import pytest
from backtest_models import CV, DATA

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.metrics import backtest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(
    CHROMIUM is None, reason="the report is tested in Chromium, and there is no chromium on PATH"
)

SCRIPT = "</script><img src=x onerror=alert(1)>"
MATH = "$x^2$"
NAMES = [f"{MATH} <b>&amp; 推薦", f'"{SCRIPT}']
TITLES = [SCRIPT, MATH, "{{ 7 * 7 }}", "W" * 100]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--no-first-run"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    X = DATA.X.assign(
        user=SCRIPT + DATA.X["user"].astype(str), item=MATH + DATA.X["item"].astype(str)
    )
    labels = {f"{MATH}{item}": TITLES[item % 5] for item in range(1, 121) if item % 5 < 4}
    models = dict(zip(NAMES, [WALS(k=4, random_state=0), MostPopular()], strict=True))
    path = tmp_path_factory.mktemp("report") / "report.html"
    backtest(models, X, cv=CV).to_html(path, labels=labels)
    return path.as_uri()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page(browser, address, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)

    assert page.inner_text(".verdict p").startswith(f"{NAMES[0]} beats {NAMES[1]} by")
    drawn = page.locator("#verdict svg text").all_text_contents()
    assert NAMES[0] in drawn
    assert f"{NAMES[1][:33]}…" in drawn
    items = set(page.locator(".ranked bdi").all_text_contents())
    assert items > set(TITLES)
    assert all(item.startswith(MATH) for item in items - set(TITLES))
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1

    def shown_user():
        user = page.locator(".user:visible h3 bdi").inner_text()
        assert user.startswith(SCRIPT)
        assert page.locator("option:checked").text_content().startswith(f"{user} (")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        return user

    first = shown_user()
    page.focus("#user")
    page.keyboard.press("ArrowDown")
    assert shown_user() != first
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert shown_user() == first

    page.emulate_media(media="print")
    assert page.locator(".user:visible").count() == 1
    assert not page.is_visible("#menu")
    assert events == [address]
    page.close()


def test_without_javascript_everything_is_there(browser, address):
    page = browser.new_page(java_script_enabled=False)
    page.goto(address)
    assert page.locator(".user:visible").count() == 50
    assert page.locator("svg:visible").count() == 2
    assert not page.is_visible("#menu")
    page.close()
