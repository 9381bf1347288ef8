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
