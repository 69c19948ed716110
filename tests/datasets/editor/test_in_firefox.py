"""The editor in Firefox. Selenium drives it, because Playwright needs a build of its own."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

from tests.live import PASSWORD, wait_until

pytestmark = pytest.mark.browser

# Firefox's own stand-in for an input method. It types the text, presses Enter in it, and commits the choice.
COMPOSE = """
const [typed, chosen] = arguments;
const input = Cc["@mozilla.org/text-input-processor;1"].createInstance(Ci.nsITextInputProcessor);
input.beginInputTransactionForTests(window);
input.setPendingCompositionString(typed);
input.appendClauseToPendingComposition(typed.length, input.ATTR_RAW_CLAUSE);
input.flushPendingComposition();
input.commitCompositionWith(chosen, new KeyboardEvent("", { key: "Enter", code: "Enter", keyCode: 13 }));
"""


class Firefox(webdriver.Firefox):
    def read(self, element_id, name="textContent"):
        return self.execute_script(
            "return document.getElementById(arguments[0])?.[arguments[1]]", element_id, name
        )

    def shows(self, element_id, text, name="textContent"):
        wait_until(lambda: self.read(element_id, name) == text, 30)

    def type(self, *keys):
        ActionChains(self).send_keys(*keys).perform()

    def chord(self, modifier, key):
        ActionChains(self).key_down(modifier).send_keys(key).key_up(modifier).perform()


@pytest.fixture(scope="module")
def firefox(site):
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("Firefox or geckodriver is not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    service = webdriver.FirefoxService(driver, service_args=["--allow-system-access"])  # for COMPOSE
    with Firefox(options, service) as browser:
        browser.get(f"{site.url}/login/")
        browser.find_element("name", "username").send_keys("ann")
        browser.find_element("name", "password").send_keys(PASSWORD, Keys.ENTER)
        wait_until(lambda: "/login/" not in browser.current_url)
        yield browser


def test_keys_completion_undo_and_a_reload(site, scenes, firefox):
    dataset = scenes(captions_per_image=1)
    dataset.write("مريم", "Two trucks stand on a muddy road.")
    firefox.get(site.url + dataset.editor)
    firefox.shows("text", "A road in scene 2.", "value")
    firefox.type(Keys.ESCAPE)
    firefox.shows("text", "", "value")
    firefox.chord(Keys.CONTROL, "z")
    firefox.shows("text", "A road in scene 2.", "value")
    firefox.type(Keys.ESCAPE, "Two tru")
    wait_until(lambda: "trucks" in firefox.read("mirror"))
    firefox.type(Keys.TAB, "zzq", Keys.TAB, " wait")
    firefox.shows("text", "Two trucks zzq wait", "value")
    firefox.refresh()
    firefox.shows("text", "Two trucks zzq wait", "value")
    firefox.type(".", Keys.ENTER)

    firefox.shows("image-name", "3.jpg")
    firefox.chord(Keys.CONTROL, "z")
    assert firefox.read("text", "value") == "A road in scene 3."
    firefox.chord(Keys.ALT, "2")
    firefox.shows("text", "Some trees in scene 3.", "value")
    firefox.shows("submit", "false", "ariaDisabled")
    ActionChains(firefox).double_click(firefox.find_element("id", "submit")).perform()
    firefox.shows("status", "Saved")
    firefox.shows("image-name", "4.jpg")
    assert list(dataset.captions().values())[1:] == [["Two trucks zzq wait."], ["Some trees in scene 3."]]


def test_the_enter_that_ends_a_composition_does_not_submit(site, scenes, firefox):
    dataset = scenes()
    firefox.get(site.url + dataset.editor)
    firefox.shows("text", "A road in scene 1.", "value")
    firefox.type(Keys.ESCAPE)
    with firefox.context(firefox.CONTEXT_CHROME):
        firefox.execute_script(COMPOSE, "gongyuan", "公园")
    firefox.shows("text", "公园", "value")
    firefox.type(Keys.ENTER)
    assert wait_until(dataset.captions) == {"1.jpg": ["公园"]}
