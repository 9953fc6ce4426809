"""Opens report pages in Chromium: check_page.py SCREENSHOT_FOLDER PAGE..."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

FAULTS = """() => {
  const faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("script, img, iframe, [onerror]")) faults.push("a name became markup");
  for (const picture of document.querySelectorAll("svg")) {
    const boxes = [...picture.querySelectorAll("rect")].map(box => box.getBoundingClientRect());
    const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    if (boxes.some(a => boxes.some(b => overlap(a, b)))) faults.push("boxes overlap");
    if (picture.getBoundingClientRect().width < 0.75 * picture.viewBox.baseVal.width) faults.push("text is tiny");
    for (const text of picture.querySelectorAll("a text"))
      if (text.getBBox().width > text.parentNode.querySelector("rect").getBBox().width) faults.push(text.textContent);
  }
  return faults;
}"""


def check(browser, path, scheme, width, screenshots):
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 900})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert page.evaluate(FAULTS) == [], (path.name, scheme, width, page.evaluate(FAULTS))
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
    page.screenshot(path=screenshots / f"{path.stem}-{scheme}-{width}.png", full_page=True)
    assert page.locator(".evidence:visible").count() == 0
    node = page.locator("svg a").nth(1)
    name = node.locator("title").text_content().rsplit(": ", 1)[0]
    node.click()
    assert page.locator(".evidence:visible h3").text_content().startswith(name)
    assert requests == [path.as_uri()], requests
    page.close()


with sync_playwright() as playwright:
    # No name resolves, so neither the page nor the browser can reach a host.
    chromium = playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
    )
    for page_path in sys.argv[2:]:
        for look in [("light", 1280), ("dark", 1280), ("light", 380)]:
            check(chromium, Path(page_path).resolve(), *look, Path(sys.argv[1]))
