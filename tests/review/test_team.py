from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from bladeray.review import team
from bladeray.review.journal import ConflictError
from bladeray.review.queue import QueueFilter
from bladeray.review.team import hashes_of, share_of
from tests.review.scripted import Mark, ids


def test_a_verdict_saved_in_the_same_instant_is_not_overruled(farm, monkeypatch):
    farm.put("T1/a.jpg", Mark("crack"))
    farm.survey()
    ana, ben = farm.session(), farm.session("ben")
    write, spot = ben.store.write, ids(ana, "T1/a.jpg")

    def after_ana(*file):
        ana.judge(spot, "confirmed", severity=5)
        write(*file)

    monkeypatch.setattr(ben.store, "write", after_ana)
    with pytest.raises(ConflictError, match="ana"):
        ben.judge(spot, "rejected")
    for session in (ana, ben, farm.session()):
        assert [each.severity for each in session.log.review.by_spot.values()] == [5]


@pytest.mark.parametrize("in_bucket", [False, True])
def test_of_racing_reviews_one_settles_each_finding(farm, request, in_bucket):
    if in_bucket:
        farm.out = f"{request.getfixturevalue('s3_bucket')}/report"
    farm.put("T1/a.jpg", *(Mark("crack", (30 * n, 9, 30 * n + 9, 19)) for n in range(8)))
    farm.survey()

    def settle(session):
        won = []
        for item in session.queue.items:
            with suppress(ConflictError):
                session.save(session.judged([item], "rejected"), seen={item.spot.id: None})
                won.append((item.spot.id, session.reviewer))
        return won

    with ThreadPoolExecutor() as pool:
        won = [x for each in pool.map(settle, [*map(farm.session, "abc")]) for x in each]
    standing = farm.session().log.review.by_spot
    assert sorted(won) == sorted((spot, each.reviewer) for spot, each in standing.items())


def test_shares_are_even_and_a_newcomer_moves_nothing_between_the_others():
    work, names = hashes_of([str(n) for n in range(3000)]), ["ana", "ben", "Åsa"]
    shares = np.array([share_of(each, sorted({*names} - {each}), work) for each in names])
    assert (shares.sum(axis=0) == 1).all() and shares.sum(axis=1).min() > 900
    assert not (shares[0] & ~share_of("ana", ["ben"], work)).any()


def test_a_share_goes_back_when_its_reviewer_leaves_or_stops(farm, monkeypatch):
    for number in range(12):
        farm.put(f"T{number}/a.jpg", Mark("oil_leakage"))
    farm.survey()
    ana, ben = farm.session(), farm.session("ben")
    for session in (ana, ben, ana):
        session.team.at_work(session.reviewer)
        session.team.sync()

    def work(session):
        share = session.queue.share(session.reviewer, session.team.others(session.reviewer))
        items = session.queue.following(session.log.review, QueueFilter(), None, 99, share)
        return {item.spot.id for item in items}

    assert work(ana) and work(ben) and len(work(ana) ^ work(ben)) == 12
    ana.team.at_work("ana", digest=ana.queue.survey.photos[0].digest)
    ana.team.sync()
    ben.team.sync()
    assert len(work(ben)) == 12
    assert ben.photos.to_check(ben.log.review, ben.team.others("ben")) == ben.photos.turbines[1:]
    ana.team.leave()
    ben.team.sync()
    assert ben.team.others("ben") == []
    monkeypatch.setattr(team, "AWAY_S", -1)
    assert len(work(ana)) == 12
