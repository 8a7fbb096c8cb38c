"""Headless Chromium, driven by WebDriver over plain HTTP."""

import shutil
from contextlib import contextmanager

from support.processes import Server, eventually, free_address, http

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_FLAGS = (
    "--headless=new",
    "--no-sandbox",  # The sandbox does not start as root, which is how containers run tests.
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
)


@contextmanager
def chromium(folder):
    programs = {name: shutil.which(name) for name in ("chromium", "chromedriver")}
    assert all(programs.values()), "chromium and chromedriver must be on PATH: apt-get install chromium chromium-driver"
    address = free_address()
    command = [programs["chromedriver"], f"--port={address.partition(':')[2]}"]
    options = {"binary": programs["chromium"], "args": [*_FLAGS, f"--user-data-dir={folder / 'profile'}"]}
    capabilities = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
    with Server("chromedriver", folder, command, f"http://{address}/status"):
        session = _call("POST", f"http://{address}/session", {"capabilities": {"alwaysMatch": capabilities}})
        url = f"http://{address}/session/{session['sessionId']}"
        try:
            yield Browser(url)
        finally:
            _call("DELETE", url)


class Browser:
    def __init__(self, session_url):
        self._url = session_url

    def post(self, path, **body):
        return _call("POST", f"{self._url}/{path}", body)

    def open(self, url):
        self.post("url", url=url)

    def evaluate(self, expression, *arguments):
        return self.post("execute/sync", script=f"return {expression}", args=arguments)

    def texts(self, selector):
        return self.evaluate("[...document.querySelectorAll(arguments[0])].map(e => e.textContent.trim())", selector)

    def type(self, selector, text):
        self.post(f"{self._element(selector)}/value", text=text)

    def choose(self, selector):
        self.post(f"{self._element(selector)}/click")

    def follow(self, target, using="link text"):
        """Click, and wait for the next page."""
        self.evaluate("window.left = true")
        self.post(f"{self._element(target, using)}/click")
        eventually(lambda: self.evaluate("!window.left && document.readyState == 'complete'"), what="the next page")

    def press(self, selector):
        self.follow(selector, "css selector")

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.post("goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params={"features": features})

    def back(self):
        self.post("back")

    def resize(self, width, height=900):
        """A window cannot be as narrow as a phone, so one is emulated."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.post("goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=metrics)

    def off_screen(self):
        """The elements that reach past the right edge."""
        past = "e => e.getBoundingClientRect().right > innerWidth"
        return self.evaluate(
            f"[...document.body.querySelectorAll('*')].filter({past}).map(e => e.outerHTML.slice(0, 80))"
        )

    def values(self, selector):
        """What the fields that are not empty hold, by name."""
        pairs = "[...document.querySelectorAll(arguments[0])].filter(e => e.value).map(e => [e.name, e.value])"
        return dict(self.evaluate(pairs, selector))

    def console(self):
        return [entry["message"] for entry in self.post("se/log", type="browser")]

    def _element(self, value, using="css selector"):
        return f"element/{self.post('element', using=using, value=value)[_ELEMENT]}"


def _call(method, url, body=None):
    response = http.request(method, url, json=body, timeout=120)
    assert response.ok, response.text[:1000]
    return response.json()["value"]
