"""Headless Chromium and Firefox, through their WebDrivers. Neither can send anything past loopback."""

import os
import shutil
import socket
from contextlib import closing, contextmanager

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from tests.support.project import PATIENCE

# For each browser, the names that it may have on PATH, and its driver.
PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}


def programs_of(name):
    """The browser and its driver. One that is missing is given by name."""
    browsers, driver = PROGRAMS[name]
    return next(filter(None, map(shutil.which, browsers)), browsers[0]), shutil.which(driver) or driver


@contextmanager
def open_browser(name, profile):
    """Its proxy is a port of ours on which nothing listens, and it can look up no name."""
    program, driver_path = programs_of(name)
    profile.mkdir()
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        port = nowhere.getsockname()[1]
        if name == "chromium":
            options, start, service = _chromium(profile, port), webdriver.Chrome, webdriver.ChromeService
        else:
            options, start, service = _firefox(profile, port), webdriver.Firefox, webdriver.FirefoxService
        options.binary_location, options.enable_bidi = program, True
        options.unhandled_prompt_behavior = "ignore"
        # With the driver's path given, Selenium downloads nothing and reports nothing.
        with closing(Tab(start(options=options, service=service(driver_path)))) as tab:
            yield tab


def _chromium(profile, proxy_port):
    options = webdriver.ChromeOptions()
    for argument in (
        "--headless",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--remote-debugging-pipe",
        f"--user-data-dir={profile}",
        f"--proxy-server=127.0.0.1:{proxy_port}",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ):
        options.add_argument(argument)
    return options


def _firefox(profile, proxy_port):
    options = webdriver.FirefoxOptions()
    for argument in ("-headless", "-profile", str(profile)):
        options.add_argument(argument)
    preferences = {
        "network.proxy.type": 1,
        "network.proxy.http": "127.0.0.1",
        "network.proxy.http_port": proxy_port,
        "network.proxy.ssl": "127.0.0.1",
        "network.proxy.ssl_port": proxy_port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
        "network.dns.disabled": True,
        "network.trr.mode": 5,
        "dom.ipc.processPrelaunch.enabled": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    return options


class Tab:
    """Each step waits until it can be done, since a live page may change under it."""

    def __init__(self, driver):
        self.driver = driver
        self.errors = []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))
        self.resize(1280, 900)

    def close(self):
        if self.driver.service.process.poll() is None:
            self.driver.quit()

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def wait(self, condition, what=""):
        waiting = WebDriverWait(self.driver, PATIENCE, 0.05, ignored_exceptions=[WebDriverException])
        try:
            return waiting.until(lambda _: condition())
        except WebDriverException:
            raise AssertionError(f"This never happened: {what}\n{self.errors}\n{self.text()}") from None

    def find(self, selector):
        return self.wait(lambda: self.driver.find_element(By.CSS_SELECTOR, selector), selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return self.run(script, selector)

    def text(self, selector="body"):
        return "\n".join(self.texts(selector))

    def value(self, selector):
        return self.find(selector).get_property("value")

    def sees(self, text, within="body"):
        self.wait(lambda: text in self.text(within), f"{text!r} in {within}")

    def click(self, text, within="body"):
        """The first link, button or label that starts with this text."""
        script = """const [text, within] = arguments;
            const found = [...document.querySelectorAll(`:is(${within}) :is(a, button, summary, label)`)]
                .find(each => each.checkVisibility() && each.textContent.trim().startsWith(text));
            found?.scrollIntoView({block: "center"});
            return found"""
        self.wait(lambda: (found := self.run(script, text, within)) and not found.click(), f"click {text!r}")

    def type(self, selector, *keys):
        self.wait(lambda: not self.driver.find_element(By.CSS_SELECTOR, selector).send_keys(*keys), selector)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def fits(self):
        """Whether nothing runs off the right edge."""
        return self.run("const page = document.documentElement; return page.scrollWidth <= page.clientWidth")
