"""Working the review page by its keys."""

from playwright.sync_api import expect


def visit(page, address):
    page.goto(address)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=60_000)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        expect(page.locator("body")).to_have_attribute("aria-busy", "false", timeout=60_000)


def name(page, label, *keys):
    page.keyboard.press("l")
    page.keyboard.type(label)
    for key in keys:
        page.keyboard.press(key)
    press(page, "Enter")


def at(page, x_px, y_px, width_px):
    """Where a point of a scripted photo is on the screen, while the whole photo shows."""
    stage = page.locator("#large").bounding_box()
    scale = min(stage["width"] / width_px, stage["height"] / 240)
    return (
        stage["x"] + stage["width"] / 2 + (x_px - width_px / 2) * scale,
        stage["y"] + stage["height"] / 2 + (y_px - 120) * scale,
    )


def drag(page, first, *others):
    page.mouse.move(*first)
    page.mouse.down()
    for point in others:
        page.mouse.move(*point)
    page.mouse.up()


def pinch(page, first, second):
    """Two fingers land in turn, and move apart."""
    browser = page.context.new_cdp_session(page)

    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": at} for at, (x, y) in enumerate(points)]
        browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    touch("touchStart", first)
    touch("touchStart", first, second)
    for step in (20, 40):
        touch("touchMove", (first[0] + step, first[1]), (second[0] - step, second[1]))
    touch("touchEnd")


def wait_for_photo(page):
    expect(page.locator("#large")).not_to_have_attribute("data-showing", "", timeout=60_000)
