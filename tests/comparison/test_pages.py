from dataclasses import replace

from tests.comparison.scenes import Mark, Shot, flown, reflown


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
