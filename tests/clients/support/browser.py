"""Headless Chromium, and the dashboard in it as its user sees it."""

import contextlib
import os
from urllib.parse import quote

from . import installed
from .basics import eventually
from .mirror import ADMIN_TOKEN

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--hide-scrollbars"]

# The first control in sight with this name, as a person or a screen reader would know it.
_FIND_CONTROL = """
    const [name, beside] = arguments;
    const scope = document.querySelector("dialog[open]") ?? document;
    return [...scope.querySelectorAll("a, button, input, select, textarea, [role=slider]")].find(
        (each) => each.checkVisibility()
            && (!beside || each.closest("li, tr")?.textContent.includes(beside))
            && [each.innerText, each.ariaLabel, each.labels?.[0]?.innerText]
                .some((text) => text?.replace(/\\n| optional$/g, "").trim() === name));"""

# A page that is loading is about to be replaced, and a control that is busy ignores its user.
_IS_READY = """return !document.querySelector("main[aria-busy]") && !arguments[0].ariaDisabled"""


@contextlib.contextmanager
def start_browser():
    installed.module("selenium")
    from selenium import webdriver
    options = webdriver.ChromeOptions()
    options.binary_location = installed.program("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.chrome.service.Service(installed.program("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield driver


def about(page, url):
    return f"{page}?url={quote(url, safe='')}"


def _despite_redraws(use):
    """Finding an element and using it are separate calls, and the page may change between them."""
    from selenium.common import exceptions
    races = (exceptions.StaleElementReferenceException,
             exceptions.ElementClickInterceptedException)

    def attempt():
        with contextlib.suppress(*races):
            return [use()]
    [result] = eventually(attempt) or [use()]
    return result


class Page:
    def __init__(self, driver, mirror):
        self.driver, self.mirror = driver, mirror
        self.run = driver.execute_script
        self.look()

    def look(self, width=1280, height=800, scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def visit(self, route=""):
        self.driver.get(f"{self.mirror.url}/ui#/{route}")

    def open(self, route=""):
        """Signs in if need be, and waits for all of the page."""
        if self.driver.current_url.startswith(f"{self.mirror.url}/ui"):
            self.run("""document.querySelector("main").ariaBusy = true;
                        history.pushState(null, "", arguments[0]);
                        dispatchEvent(new HashChangeEvent("hashchange"))""", f"#/{route}")
        else:
            self.visit(route)
            self.type("Admin token", ADMIN_TOKEN + "\n")
            self.offers("Sign out")
        self.settle()

    def settle(self):
        assert eventually(lambda: not self.count("[aria-busy]")), self.text()

    def close(self):
        """Fails on a script's error, a breach of the content policy, or a load from elsewhere."""
        loaded = self.run("return performance.getEntriesByType('resource').map((e) => e.name)")
        self.driver.get("about:blank")
        assert not self.complaints()
        assert all(url.startswith(self.mirror.url + "/") for url in loaded)

    def complaints(self):
        """The console's news. A refusal by the API is the page's to show, so it is left out."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["source"] != "network"
                and entry["level"] in ("WARNING", "SEVERE")]

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def text(self, section=None):
        selector = f"section[aria-label='{section}']" if section else "body"
        return self.run("""const part = document.querySelector(arguments[0]);
                           return part?.checkVisibility() ? part.innerText : "" """,
                        selector).replace("\xa0", " ")

    def shows(self, *texts, within=None):
        assert eventually(lambda: all(text in self.text(within) for text in texts)), self.text()

    def lacks(self, text, within=None):
        assert eventually(lambda: text not in self.text(within)), self.text()

    def has_control(self, name):
        return self.run(_FIND_CONTROL, name) is not None

    def offers(self, name):
        self._use(name, lambda control: None)

    def click(self, name, beside=None):
        self._use(name, lambda control: control.click(), beside)

    def type(self, name, text):
        def replace_text(field):
            field.clear()
            field.send_keys(text)
        self._use(name, replace_text)

    def choose(self, name, option):
        from selenium.webdriver.support.select import Select
        self._use(name, lambda menu: Select(menu).select_by_visible_text(option))

    def value(self, name):
        return self._use(name, lambda field: field.get_property("value"))

    def _use(self, name, action, beside=None):
        def ready_control():
            control = self.run(_FIND_CONTROL, name, beside)
            return control and self.run(_IS_READY, control) and control

        def use():
            control = eventually(ready_control)
            assert control, f"no {name!r} to use in: {self.text()}"
            return action(control)
        return _despite_redraws(use)

    def press(self, *keys):
        """Characters, or the names of Selenium's Keys."""
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.driver, duration=0).send_keys(
            *(getattr(Keys, key, key) for key in keys)).perform()

    def focused(self):
        return _despite_redraws(lambda: self.driver.switch_to.active_element.accessible_name)

    def focuses(self, name):
        assert eventually(lambda: self.focused() == name), self.focused()

    def tab_to(self, name):
        for _ in range(40):
            self.press("TAB")
            if name in self.focused():
                assert self.run("return getComputedStyle(document.activeElement).outlineStyle"
                                ) != "none"
                return
        raise AssertionError(f"Tab does not reach {name!r}")
