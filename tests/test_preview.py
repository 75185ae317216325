import http.client
import io
import signal
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import WebDriverWait
from stations import Run, wait_for

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def running():
    with Run("--demo", "--size", "320x180", "--fps", 15, "-o", "preview") as run:
        yield run
        assert run.stop() == 0


@pytest.fixture
def run(running):
    running.status(strength="auto", bypass=False)
    return running


def test_the_page_shows_the_picture_works_its_controls_and_never_freezes(browser, run):
    def element(name):
        return browser.find_element("id", name)

    def halves():
        shot = browser.find_element("tag name", "main").screenshot_as_png
        green = np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"))[..., 1]
        return tuple(part.mean() > 45 for part in np.array_split(green, 4, 1)[1:3])

    def until(condition):
        WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    browser.get(run.page)
    until(lambda: halves() == (True, True) and "frames a second · age" in element("figures").text)
    assert "enhance" in element("stages").text
    element("split").click()
    until(lambda: halves() == (False, True))
    for _ in range(2):
        was_on = run.status()["bypass"]
        element("bypass").click()
        until(lambda was_on=was_on: halves() == (False, was_on))
    element("strength").send_keys(Keys.HOME)
    until(lambda: halves() == (False, False))
    assert run.status()["strength"] == 0
    element("auto").click()
    until(lambda: halves() == (False, True))
    run.send_signal(signal.SIGSTOP)
    try:
        until(lambda: browser.find_element("tag name", "main").text == "NO SIGNAL" and halves() == (False, False))
    finally:
        run.send_signal(signal.SIGCONT)
    until(lambda: halves() == (False, True))


ATTACK = """
const [page, done] = arguments, body = '{"bypass": true}';
const loaded = (tag, src) => new Promise(resolve => document.body.append(
    Object.assign(document.createElement(tag), {src, onload: () => resolve(true), onerror: () => resolve(false)})));
Promise.allSettled([
    fetch(page + "controls", {method: "POST", mode: "no-cors", body}),
    fetch(page + "controls", {method: "POST", headers: {"Content-Type": "application/json"}, body}),
    loaded("iframe", page),
]).then(() => loaded("img", page + "frame.jpg")).then(done);
"""


def test_another_sites_page_can_neither_work_the_controls_nor_see_the_picture(browser, run, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        browser.get(f"http://127.0.0.1:{other.server_address[1]}/")
        assert browser.execute_async_script(ATTACK, run.page) is False
        other.shutdown()
    browser.switch_to.frame(0)
    assert not browser.find_elements("id", "bypass")
    assert run.status()["bypass"] is False


@pytest.mark.parametrize(
    ("path", "headers", "body", "status"),
    [
        ("/", {"Host": "localhost:1"}, None, 200),
        ("/frame.jpg?split=x", {}, None, 200),
        ("/frame.jpg", {"Host": "elsewhere.invalid"}, None, 403),
        ("/controls", {**JSON, "Host": "elsewhere.invalid"}, '{"bypass": true}', 403),
        ("/controls", {**JSON, "Origin": "http://elsewhere.invalid"}, '{"bypass": true}', 403),
        ("/controls", {}, '{"bypass": true}', 403),
        *(("/controls", JSON, body, 400) for body in ("[", "[]", '{"bypass": 1}', '{"bypass": true, "strength": NaN}')),
    ],
)
def test_requests_that_are_refused_change_nothing(run, path, headers, body, status):
    wait_for(lambda: run.status()["frames"])
    with closing(http.client.HTTPConnection(run.page.split("/")[2])) as connection:
        connection.request("POST" if body else "GET", path, body, headers)
        assert connection.getresponse().status == status
    assert (run.status()["bypass"], run.status()["strength"]) == (False, "auto")


def test_it_binds_to_loopback_and_a_port_in_use_gets_one_line(run, cli):
    assert run.page.startswith("http://127.0.0.1:")
    (line,) = cli("run", "--demo", "-o", run.page, status=1)
    assert line.startswith(f"error: {run.page}: the port is in use; stop")
