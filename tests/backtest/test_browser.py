"""The report in headless browsers."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from backtest_models import CV, DATA, given_only
from matplotlib.image import imread

from sklearn_recsys import WALS, MostPopular

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")

SCRIPT = "</script><img src=x onerror=alert(1)>"
MATH = "$x^2$"
NAMES = [f"{MATH} <b>&amp; 推薦", f'"{SCRIPT}']
TITLES = [SCRIPT, MATH, "{{ 7 * 7 }}", "W" * 100]


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on PATH")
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
    given_only(models, X, cv=CV).to_html(path, labels=labels, show_ids=True)
    return path.as_uri()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page(browser, address, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address)

    assert page.inner_text(".verdict p").startswith(f"“{NAMES[0]}” is")
    assert f"the next best, “{NAMES[1]}”, in" in page.inner_text(".verdict p")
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


def test_back_returns_to_the_chosen_user(browser, address):
    page = browser.new_page()
    page.goto(address)
    page.select_option("#user", index=3)
    chosen = page.inner_text(".user:visible h3")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("() => !document.querySelectorAll('.user')[3].hidden", timeout=5000)
    assert page.inner_text(".user:visible h3") == chosen
    assert page.evaluate("document.getElementById('user').selectedIndex") == 3
    page.close()


@pytest.mark.parametrize("forced", ["darkened", "high contrast"])
def test_a_charts_labels_show_in_a_forced_dark_mode(browser, address, forced):
    colors = "active" if forced == "high contrast" else "none"
    page = browser.new_page(color_scheme="dark", forced_colors=colors)
    if forced == "darkened":
        session = page.context.new_cdp_session(page)
        session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    page.goto(address)
    for label in (page.locator("#verdict svg text").nth(at) for at in (0, -1)):
        lightness = imread(io.BytesIO(page.screenshot(clip=label.bounding_box())))[..., :3].mean(2)
        assert np.ptp(lightness) > 0.5
    page.close()


def test_seven_models_fit_a_small_laptop_and_a_printed_page(browser, tmp_path):
    names = ["HybridRecommender", "CollaborativeFilter", "recently viewed or carted", "BayesianMF"]
    names += ["ContentBasedRegressor", "best sellers", "MostPopular"]
    models = {name: MostPopular(half_life=f"{3**at}D") for at, name in enumerate(names, 2)}
    given_only(models, DATA.X, cv=CV).to_html(tmp_path / "report.html")
    page = browser.new_page(viewport={"width": 1024, "height": 768})
    page.goto((tmp_path / "report.html").as_uri())
    cut_off = """[...document.querySelectorAll('html, .scroll, .card')]
        .filter(part => part.scrollWidth > part.clientWidth).length"""
    broken_words = r"""[...document.querySelectorAll('.name bdi')]
        .filter(name => name.offsetParent && !name.textContent.includes(' '))
        .filter(name => name.offsetHeight > 1.9 * parseFloat(getComputedStyle(name).fontSize))
        .map(name => name.textContent)"""
    assert page.locator("#time thead th:visible").count() == 8
    assert (page.evaluate(cut_off), page.evaluate(broken_words)) == (0, [])
    # The width of A4 inside its margins.
    page.set_viewport_size({"width": 718, "height": 1000})
    page.emulate_media(media="print")
    assert (page.evaluate(cut_off), page.evaluate(broken_words)) == (0, [])
    page.close()


@pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on PATH")
def test_firefox_draws_the_page_and_runs_its_script(address, tmp_path):
    (profile := tmp_path / "profile").mkdir()
    # Firefox then calls none of its own services.
    settings = ['"network.dns.disabled", true', '"network.proxy.type", 0']
    (profile / "user.js").write_text("".join(f"user_pref({one});\n" for one in settings))
    flags = [
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--window-size",
        "1280",
    ]
    command = [FIREFOX, *flags, "--screenshot", tmp_path / "page.png", address]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    image = (255 * imread(tmp_path / "page.png")[..., :3]).round()

    def n_pixels(color, part):
        return (part == list(bytes.fromhex(color))).all(axis=2).sum()

    # All 50 users would make it many times as long.
    assert image.shape[1] == 1280
    assert 3000 < len(image) < 7000
    assert n_pixels("edf5fb", image[:400]) > 100_000  # the verdict's box
    assert n_pixels("d55e00", image[300:900, :480]) > 50  # the second model in the first chart
