"""Uses every page in a folder in Chromium: check_page.py PAGE_FOLDER SCREENSHOT_FOLDER

The top of demo-audit.html is also saved as report.png, for the README.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

LOOKS = [("light", 1920), ("dark", 800), ("light", 390)]
HEIGHT = 844

FAULTS = """() => {
  const faults = [];
  const area = element => element.getBoundingClientRect();
  const shown = selector => [...document.querySelectorAll(selector)].filter(own => own.checkVisibility());
  const holds = (a, b) => a.left <= b.left && b.right <= a.right && a.top <= b.top && b.bottom <= a.bottom;
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("script, img, iframe, [onerror]")) faults.push("a name became markup");
  if (shown("svg").length !== 2) faults.push("there are not two drawings");
  for (const picture of shown("svg")) {
    const boxes = [...picture.querySelectorAll("rect")].map(area);
    if (boxes.some(a => boxes.some(b => overlap(a, b)))) faults.push("boxes overlap");
    if (area(picture).width < 0.75 * picture.viewBox.baseVal.width) faults.push("text is tiny");
    for (const part of picture.querySelectorAll("rect, text, :scope > path"))
      if (!holds(area(picture.closest("figure")), area(part))) faults.push(`clipped: ${part.outerHTML}`);
    for (const text of picture.querySelectorAll("a text"))
      if (!holds(area(text.parentNode.querySelector("rect")), area(text))) faults.push(`spills: ${text.textContent}`);
    const labels = [...picture.querySelectorAll("a rect + text")].map(text => text.textContent);
    if (new Set(labels).size < labels.length) faults.push("two names read the same");
  }
  for (const item of shown(".item:has(dl)")) {
    const [name, saving] = [item.querySelector("h3"), item.querySelector("dl")].map(area);
    const isTogether = saving.right <= innerWidth && saving.bottom - name.top < innerHeight / 2;
    if (!isTogether) faults.push(`apart from its saving: ${item.querySelector("h3").textContent}`);
  }
  for (const measure of shown(".measure:has(.bar)")) {
    const [before, after] = [...measure.querySelectorAll(".bar")].map(bar => area(bar).width);
    if (measure.querySelector(".good") && after > before) faults.push("a saving has the longer bar");
    if (measure.querySelector(".bad") && after < before) faults.push("a rise has the shorter bar");
  }
  return faults;
}"""

IS_UNCOVERED = """box => {
  const {x, y, width, height} = box.getBoundingClientRect();
  return box.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


def outline(box):
    return box.locator("rect").evaluate("rect => getComputedStyle(rect).strokeWidth")


def choose_by_keyboard(page, screenshot):
    evidence = page.locator(".evidence > .card:visible")
    expect(evidence).to_have_count(0)
    box = page.locator("#today svg:visible a").last
    name = box.locator("title").text_content().rsplit(": ", 1)[0]
    plain = outline(box)
    box.focus()
    page.keyboard.press("Enter")
    expect(evidence.locator("h3")).to_contain_text(name)
    expect(evidence.locator("h3")).to_be_in_viewport()
    page.keyboard.press("Tab")
    expect(page.locator(":focus")).to_contain_text("Back to the drawing")
    assert outline(box) != plain, "the chosen agent is not marked"
    assert box.evaluate(IS_UNCOVERED), "the chosen agent is out of sight"
    page.screenshot(path=screenshot)
    page.keyboard.press("Enter")
    expect(evidence).to_have_count(0)
    expect(box).to_be_focused()
    expect(box).to_be_in_viewport()


def choose_from_table(page):
    link = page.locator("table a").last
    link.click()
    page.get_by_role("link", name="Back to the table").click()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()


def check(browser, path, scheme, width, screenshots):
    look = f"{path.stem}-{scheme}-{width}"
    print(look)
    page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": HEIGHT})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.screenshot(path=screenshots / f"{look}.png", full_page=True)
    faults = page.evaluate(FAULTS)
    assert faults == [], faults
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
    expect(page.locator(".opening").first).to_be_in_viewport()
    choose_by_keyboard(page, screenshots / f"{look}-chosen.png")
    choose_from_table(page)
    assert requests == [path.as_uri()], requests
    page.close()


def save_report(browser, path, screenshot):
    page = browser.new_page(viewport={"width": 1248, "height": HEIGHT})
    page.goto(path.as_uri())
    expect(page.locator(".chart")).to_be_in_viewport()
    drawings = page.locator(".pair").bounding_box()
    top = {"x": 0, "y": 0, "width": 1248, "height": drawings["y"] + drawings["height"] + 8}
    page.screenshot(path=screenshot, full_page=True, clip=top)


def main(pages, screenshots):
    with sync_playwright() as playwright:
        # No name resolves, so neither the page nor the browser can reach a host.
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        save_report(chromium, pages / "demo-audit.html", screenshots / "report.png")
        for path in sorted(pages.glob("*.html")):
            for scheme, width in LOOKS:
                check(chromium, path, scheme, width, screenshots)


main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
