from dataclasses import replace

from pypdfium2 import PdfDocument

from tests.comparison.scenes import Mark, Shot, changes, crack, flown, reflown


def test_a_defects_history_is_reached_from_the_index_on_a_phone(page, tmp_path):
    other = Mark("pin_hole", (140, 60), 8)
    shot = Shot(1, (Mark(),), mm_per_px=4)
    years = (
        [replace(shot, marks=(other,))],
        [reflown(shot)],
        [replace(shot, marks=(Mark(length_px=60),))],
    )
    flown(tmp_path, *years)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "out/index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator("#turbines a").click()
    page.select_option("[name=change]", "grown")
    assert page.locator(".defect:visible svg.crop").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator(".defect:visible a").click()
    page.wait_for_selector(".timeline")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    place, new, grown = page.locator(".timeline h3").all_inner_texts()
    assert (place, page.locator(".timeline svg.crop").count()) == ("The same place", 3)
    assert new.startswith("Crack, 12 ×") and grown.startswith("Crack, 24 ×")


def test_a_turbines_changes_fold_dirt_away_and_print_with_the_scale(page, tmp_path):
    found = [crack("a"), crack("b", label="dirt", radius_m=8)]
    changes(tmp_path, found, found, title="North Ridge")
    page.goto((tmp_path / "out/turbines/T1.html").as_uri())
    assert page.locator(".defect:visible").count() == 1
    page.get_by_text("1 defect not ranked: dirt").click()
    assert page.locator(".defect:visible").count() == 2
    sheets = [each.get_textpage().get_text_range() for each in PdfDocument(page.pdf())]
    assert all("North Ridge · T1 · 0 (date unknown)" in text for text in sheets)
    assert "Stop the turbine" in "".join(sheets)
