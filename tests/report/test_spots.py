from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from bladeray.inspection.result import Finding
from bladeray.report.spots import spots_of
from bladeray.report.verdicts import Verdict

corners, sides = st.integers(0, 6), st.integers(10, 16)
findings = st.lists(
    st.builds(
        lambda label, x, y, width, height: Finding(label, 0.5, x, y, x + width, y + height, "m"),
        st.sampled_from(["unusual", "dirt", "crack"]),
        *(corners, corners, sides, sides),
    ),
    max_size=6,
    unique=True,
)


@given(findings, findings)
def test_no_verdict_or_finding_is_lost_or_used_twice(judged, found_later):
    said = {"path": "a", "digest": "d", "reviewer": "r", "reviewed_at": datetime.now(UTC)}
    verdicts = [Verdict(**said, decision="rejected", finding=each) for each in judged]
    spots = spots_of("d", [*dict.fromkeys(found_later + judged[:1])], verdicts)
    assert sorted(s.verdict.spot_id for s in spots if s.verdict) == sorted(
        verdict.spot_id for verdict in verdicts
    )
    numbers = [spot.number for spot in spots if spot.number is not None]
    assert numbers == [*range(len({*found_later, *judged[:1]}))]
    assert len({spot.id for spot in spots}) == len(spots)
