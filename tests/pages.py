"""Reads a form from a page as a browser would, so that a test can send it later or twice."""

from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.open = {}, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag in ("select", "textarea") and "name" in given:
            self.open = tag, given["name"]
        elif tag == "option" and self.open and "selected" in given:
            self.values[self.open[1]] = [given["value"]]
        elif tag == "input" and "name" in given:
            if given.get("type") not in ("checkbox", "radio"):
                self.values[given["name"]] = [given.get("value") or ""]
            elif "checked" in given:
                self.values.setdefault(given["name"], []).append(given.get("value", "on"))

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = [text.removeprefix("\n").replace("\n", "\r\n")]

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


def fields_of(page):
    """The values that the page's forms would send, by name."""
    parser = _Fields()
    parser.feed(page.text)
    return parser.values


def token_of(page):
    return {"csrfmiddlewaretoken": fields_of(page)["csrfmiddlewaretoken"]}
