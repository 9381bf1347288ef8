import pytest

from bladeray.datasets.farm import draw_farm
from bladeray.report.build import ReportContext
from testkit import report_truth as truth


@pytest.fixture(scope="session")
def two_years(tmp_path_factory):
    """A drawn farm and its report from the true boxes, and the same a year later."""
    folder = tmp_path_factory.mktemp("years")
    years = []
    for year in (0, 1):
        farm = draw_farm(
            folder / f"farm{year}",
            turbines=2,
            seed=7,
            width_px=800,
            blades="AB",
            sides=("PS", "SS"),
            stations=5,
            wear=7,
            year=year,
            not_flown=["WTG-02", *["WTG-01/B/SS"] * year],
        )
        records, context = truth.true_records(farm), ReportContext(truth.CARD, farm.registry)
        years.append((farm, records, truth.write_report(folder / f"{year}", records, context)))
    return years


@pytest.fixture
def drawn(two_years):
    return two_years[0]
