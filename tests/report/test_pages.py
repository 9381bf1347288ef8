from itertools import combinations

from pypdfium2 import PdfDocument

from bladeray.comparison.job import compare
from bladeray.report.rules import parse_rules
from bladeray.sources.assignment.turbine import Turbine
from testkit.report_truth import rows_of
from tests.report.records import record, report

MARKUP = "</title></svg><img src=x onerror=alert(1)>\"'{{7*7}}#?%20"


def test_the_farm_leads_to_each_defect_and_asks_for_nothing(page, drawn):
    _, _, dest = drawn
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((dest / "index.html").as_uri())
    assert page.locator("#turbines tbody th").all_inner_texts() == ["WTG-01", "WTG-02"]
    assert "Condition unknown" in page.locator("#turbines tbody tr").last.inner_text()
    assert "not checked" in page.locator(".scope").inner_text()
    assert "There are no photos" in page.locator("#refly").inner_text()

    page.locator(".map .pin").last.click()
    page.wait_for_url("**/WTG-01.html")
    assert page.locator(".defect").count() == len(rows_of(dest / "defects"))
    defects = [row for row in rows_of(dest / "defects") if row["ranked"]]
    assert page.locator(".defect:visible").count() == len(defects)
    assert page.locator(".blade .pin").count() == len(defects)
    page.locator(f".blade a[href='#{defects[0]['defect_id']}']").click()
    page.locator(".defect:target .crop").click()
    assert defects[0]["best_path"] in page.locator("dialog").inner_text()
    decode = """images => Promise.all(images.map(each =>
        Object.assign(new Image(), {src: each.href.baseVal}).decode())).then(all => all.length)"""
    assert page.locator("image").evaluate_all(decode) > len(defects)
    assert all(url.startswith(("data:", dest.as_uri())) for url in requests)


def test_filters_narrow_the_defects_and_the_diagram(page, drawn):
    dest = drawn[2]
    page.goto((dest / "turbines/WTG-01.html").as_uri())
    page.select_option("[name=severity]", "2")
    page.select_option("[name=blade]", "B")
    wanted = [r for r in rows_of(dest / "defects") if r["severity"] >= 2 and r["blade"] == "B"]
    assert page.locator(".defect:visible").count() == len(wanted) > 0
    assert page.locator(".blade .pin:visible").count() == len(wanted)
    assert f"{len(wanted)} of" in page.get_by_role("status").inner_text()


def test_a_turbine_can_be_found_by_name(page, tmp_path):
    report(tmp_path, [], registry=[Turbine(f"North {number}") for number in range(12)])
    page.goto((tmp_path / "index.html").as_uri())
    page.get_by_label("Find a turbine").fill("north 1")
    assert page.locator("#turbines tbody tr:visible").count() == 3
    assert page.locator(".map").count() == 0


def test_names_like_markup_stay_text(page, tmp_path):
    found = record(MARKUP, MARKUP, MARKUP, MARKUP, [MARKUP], conflict=MARKUP)
    dest = report(tmp_path / "a", [found], title=MARKUP, registry=[Turbine(MARKUP, 45, 7)])
    compare([dest, dest], tmp_path / "b")
    for folder in ("a", "b"):
        page.goto((tmp_path / folder / "index.html").as_uri())
        assert page.locator("h1").inner_text() == MARKUP
        assert page.locator("img").count() == 0
        page.locator("#turbines a").click()
        page.wait_for_selector(".defect")
        assert page.locator("h1").inner_text().startswith(MARKUP)
        assert MARKUP in page.locator(".defect .path").text_content()
        assert page.locator("img").count() == 0


def test_pages_fit_a_phone_and_print(page, drawn):
    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("index.html", "turbines/WTG-01.html"):
        page.goto((drawn[2] / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".blade .pin").first.bounding_box()["height"] >= 14
    assert page.locator("form").is_visible()
    page.emulate_media(media="print")
    assert not page.locator("form").is_visible()
    assert page.pdf().count(b"/Subtype /Image") >= page.locator(".defect:visible").count()


def test_a_printed_page_names_its_turbine_and_explains_the_scale(page, tmp_path):
    report(tmp_path, [record("a.jpg", labels=["crack"] * 12)], title=MARKUP)
    page.goto((tmp_path / "turbines/T1.html").as_uri())
    sheets = [each.get_textpage().get_text_range() for each in PdfDocument(page.pdf())]
    assert len(sheets) > 1
    assert all(f"{MARKUP} · T1 · Date flown unknown" in text for text in sheets)
    assert "Stop the turbine" in sheets[-1]


def test_dirt_is_folded_away_until_it_is_asked_for(page, tmp_path):
    report(tmp_path, [record("a.jpg", labels=["dirt", "crack"])])
    address = (tmp_path / "turbines/T1.html").as_uri()
    page.goto(address)
    dirt = page.locator(".defect[data-label=dirt]")
    assert not dirt.is_visible()
    page.select_option("[name=label]", "dirt")
    assert dirt.is_visible()


def test_the_worst_defects_lead_even_on_one_turbine(page, tmp_path):
    rules = parse_rules(b'otherwise = 2\nrules = [{severity = 5, labels = ["crack"]}]', "rules")
    records = [record("a.jpg", labels=["crack"] * 3), record("b.jpg", "T2", labels=["erosion"] * 3)]
    page.goto((report(tmp_path, records, rules=rules) / "index.html").as_uri())
    assert page.locator(".gallery .severity").all_inner_texts() == ["5", "5", "5", "2"]


def test_each_turbine_has_one_refly_line_with_a_missing_blade_first(page, tmp_path):
    records = [
        record(f"{turbine}{blade}{side}.jpg", turbine, blade, side)
        for turbine, blades in (("T1", "ABC"), ("T2", "AB"))
        for blade in blades
        for side in ("LE", "PS", "TE")
    ]
    page.goto((report(tmp_path, records) / "index.html").as_uri())
    first, second = page.locator("#refly tbody tr").all_inner_texts()
    assert first.split("\t") == ["T2", "All of blade C · Blades A, B: suction side"]
    assert second == "T1\tBlades A, B, C: suction side"


def test_the_names_on_a_crowded_map_stay_apart(page, tmp_path):
    rows = [Turbine(f"WTG-{n:02}", 45 + n // 10 * 0.008, 7 + n % 10 * 0.005) for n in range(40)]
    page.goto((report(tmp_path, [], registry=rows) / "index.html").as_uri())
    boxes = page.locator(".map .name").evaluate_all(
        "names => names.map(each => each.getBoundingClientRect())"
    )
    assert len(boxes) == 40
    for a, b in combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]
