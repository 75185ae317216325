import http.client
import io
import re
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver.support.ui import WebDriverWait

from edge_enhance.stream.preview import Preview


def test_the_page_shows_the_picture_and_never_a_frozen_one(browser):
    def lost(_):
        return browser.find_element("tag name", "body").text == "NO SIGNAL"

    def screen():
        return np.asarray(Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB"))

    command = [sys.executable, "-m", "edge_enhance", "run", "--demo", "--size", "640x360"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            browser.get(re.search(r"http://127\.0\.0\.1:\d+/", process.stderr.readline())[0])
            wait = WebDriverWait(browser, 60, 0.05)
            wait.until(lambda _: screen()[..., 1].mean() > 50)
            process.send_signal(signal.SIGSTOP)
            wait.until(lost)
            assert np.median(screen()) == 0
            process.send_signal(signal.SIGCONT)
            wait.until_not(lost)
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("host", "path", "status"),
    [("localhost", "/", 200), ("elsewhere.invalid", "/", 403), ("localhost", "/frame.jpg", 503)],
)
def test_only_loopback_names_are_served_and_no_frame_is_invented(host, path, status):
    with closing(Preview()) as preview, closing(http.client.HTTPConnection("127.0.0.1", preview.port)) as connection:
        connection.request("GET", path, headers={"Host": f"{host}:{preview.port}"})
        assert connection.getresponse().status == status
