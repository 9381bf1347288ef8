import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.serving.stand_in import NO_BLADE, OUTLINED, photo_of

expect.set_options(timeout=30_000)

DROP = """bytes => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "a.jpg", {type: "image/jpeg"}));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def choose(page, name, content, kind="image/jpeg"):
    page.set_input_files("#file", {"name": name, "mimeType": kind, "buffer": content})


def test_a_dropped_photo_is_shown_upright_with_its_boxes(start_front, page):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    page.goto(str(start_front().base_url))

    page.evaluate(DROP, list(photo_of((400, 200), exif=sideways)))

    expect(page.locator("#message")).to_contain_text("a.jpg: 1 finding. Checked for crack")
    expect(page.locator("#rows td")).to_have_text(["<b>oil</b>", "1.00", "50, 200", "50 × 100"])
    photo, box = page.locator("#photo").bounding_box(), page.locator(".box").bounding_box()
    assert (photo["width"], photo["height"]) == (200, 400)
    assert (box["x"] - photo["x"], box["y"] - photo["y"]) == pytest.approx((50, 200), abs=1)


def test_an_outline_is_shown_where_it_lies(start_front, page):
    page.goto(str(start_front().base_url))
    choose(page, "a.jpg", photo_of(OUTLINED))
    expect(page.locator("polygon")).to_have_attribute("points", "160,200 320,300 160,300")
    photo, shown = page.locator("#photo").bounding_box(), page.locator(".box svg").bounding_box()
    place = (shown["x"] - photo["x"], shown["y"] - photo["y"], shown["width"], shown["height"])
    assert place == pytest.approx((160, 200, 160, 100), abs=1)


def test_the_page_asks_for_the_token_and_explains_each_outcome(start_front, page):
    page.goto(str(start_front("secret").base_url))
    page.get_by_label("Token").fill("secret")
    page.keyboard.press("Enter")
    page.select_option("#model", "second")

    choose(page, "junk.jpg", b"junk")
    expect(page.locator("#message")).to_contain_text("junk.jpg: the file is not a JPEG")
    choose(page, "sky.jpg", photo_of(NO_BLADE))
    expect(page.locator("#message")).to_contain_text("no blade was found")
    choose(page, "scan.tif", photo_of(kind="TIFF"), "image/tiff")
    expect(page.locator("#message")).to_contain_text("scan.tif: 1 finding")
    assert page.locator("#photo").bounding_box()["width"] == 200


def test_the_api_docs_need_nothing_from_the_internet(start_front, page):
    url, elsewhere = str(start_front().base_url), []
    page.route(lambda asked: not asked.startswith(url), lambda r: (elsewhere.append(r), r.abort()))
    page.goto(f"{url}/docs")
    expect(page.get_by_text("/v1/inspect").first).to_be_visible()
    assert elsewhere == []
