"""How quickly a large survey is reviewed. Its records are made up, and no model runs.

python -m benchmarks.review_speed [--findings N] [--stored N]
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import simplejpeg
from fastapi.testclient import TestClient

from bladeray.inspection.result import UNUSUAL, Finding, Inspection, Signature
from bladeray.models.folder import read_model
from bladeray.photo.decode import open_photo
from bladeray.records.catalogue import CATALOGUE_KEY, Heading, pack_catalogue
from bladeray.records.destination import hold_destination
from bladeray.records.ledger import CatalogueRow
from bladeray.records.publish import publish
from bladeray.records.reviewed import reviewed_spots
from bladeray.records.settings import ModelSummary, SurveySettings, SurveySummary
from bladeray.records.shards import FileResult, FileStatus, pack_body, write_shard
from bladeray.report.evidence import collect
from bladeray.report.rules import default_rules
from bladeray.report.verdicts import Action, Review, Verdict
from bladeray.review.api import build_api
from bladeray.review.refresher import Refresher
from bladeray.review.session import ReviewSession
from bladeray.sources.assignment.placement import Placement
from bladeray.storage.location import open_store

LABELS = (UNUSUAL, "dirt", "oil_leakage", "pin_hole")
PHOTOS_A_TURBINE = 125
KEY_PRESSES, VERDICTS = 50, 500


def made_up_survey(dest: str, findings: int) -> None:
    """Four findings a photo, with embeddings in fifty clusters. All share one photo's crops."""
    random, card = np.random.default_rng(0), read_model("bladeyolo").card
    photo = open_photo(simplejpeg.encode_jpeg(np.full((240, 320, 3), 200, np.uint8)))
    found = tuple(
        Finding(label, 0.7, 70.0 * at, 90, 70.0 * at + 40, 130, card.name)
        for at, label in enumerate(LABELS)
    )
    evidence = collect(photo, Inspection("inspected", 320, 240, photo.camera, found))
    centres = random.normal(size=(50, 256))
    store, rows = open_store(dest), []
    for turbine in range(findings // len(LABELS) // PHOTOS_A_TURBINE):
        outcomes = []
        for number in range(PHOTOS_A_TURBINE):
            embeddings = random.choice(centres, len(found)) + random.normal(
                0, 0.3, (len(found), 256)
            )
            signatures = tuple(map(Signature.of, embeddings))
            inspection = Inspection("inspected", 320, 240, photo.camera, found, (), (), signatures)
            file_status = FileStatus(f"T{turbine:03}/{number}.jpg", "", "inspected")
            outcomes.append(FileResult(file_status, pack_body(inspection, evidence)))
        for number, (file_status, body) in enumerate(write_shard(store, "made-up", outcomes)):
            # Photos of different blades are never compared, which keeps the setting up short.
            place = Placement(f"T{turbine:03}", str(number % 4))
            rows.append(
                CatalogueRow(
                    file_status.path, "inspected", None, place, body, random.bytes(16).hex()
                )
            )
    model = ModelSummary(**dict(card), seeks_unusual=True, fingerprint="")
    summary = SurveySummary(
        bladeray_version="",
        settings=SurveySettings(source="nowhere", out=dest, model=card.name),
        model=model,
        started_at=datetime.now(UTC),
    )
    heading = Heading(summary=summary, card=card, registry=(), embedding_space="made-up")
    with hold_destination(store) as destination:
        destination.begin("nowhere", model, {}, overwrite=False)
        store.write(CATALOGUE_KEY, catalogue := pack_catalogue(heading, rows))
        publish(destination, catalogue, default_rules(), Review())


@contextmanager
def timed(what: str, repeats: int = 1) -> Iterator[None]:
    started_s = time.process_time()
    yield
    print(f"{what}: {1000 * (time.process_time() - started_s) / repeats:,.0f} ms of processor time")


def store_verdicts(session: ReviewSession, count: int) -> None:
    """One file each, on photos of their own, so that the survey's findings stay open."""
    (verdict,) = session.judged(session.queue.items[:1], "rejected")
    for number in range(count):
        action = Action(verdicts=(Verdict(**dict(verdict) | {"digest": str(number)}),))
        file = Path(session.store.location, f"review/20250101T{number:012}Z-00000000.json")
        file.write_text(action.model_dump_json())
    with timed(f"Reading {count:,} stored verdicts"):
        session.log.sync()


def measure(dest: str, stored: int) -> None:
    with timed("Opening"):
        session = ReviewSession(dest, "benchmark")
    print(f"{len(session.queue.items):,} findings")
    session.judge([session.queue.items[0].spot.id], "confirmed")
    session.keep_up()
    session.judge([session.queue.items[0].spot.id], "rejected")
    with timed("The report, after a verdict"):
        session.keep_up()
    for item in session.queue.items[-VERDICTS + 2 * KEY_PRESSES + 1 :]:
        session.judge([item.spot.id], "confirmed")
    store_verdicts(session, stored)
    api = build_api(session, Refresher(session), "secret")
    page = TestClient(api, "http://localhost", headers={"Authorization": "Bearer secret"})
    with page, timed("Saving a verdict", KEY_PRESSES):
        for item in session.queue.items[1 : KEY_PRESSES + 1]:
            said = {"spots": {item.spot.id: None}, "decision": "confirmed"}
            page.post("/api/verdicts", json=said).raise_for_status()
    with page, timed("From a verdict to the next finding's pictures", KEY_PRESSES):
        for _ in range(KEY_PRESSES):
            page.get("/api/progress").raise_for_status()
            spot = page.get("/api/next").json()["spots"][0]
            page.get(f"/api/spots/{spot}").raise_for_status()
            page.get(f"/api/spots/{spot}/pictures").raise_for_status()
            said = {"spots": {spot: None}, "decision": "confirmed"}
            page.post("/api/verdicts", json=said).raise_for_status()
    with timed(f"Reading {VERDICTS} verdicts for training"):
        assert len(reviewed_spots(dest)) == VERDICTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--findings", type=int, default=100_000)
    parser.add_argument("--stored", type=int, default=20_000, help="verdicts before the timed ones")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as dest:
        made_up_survey(dest, options.findings)
        measure(dest, options.stored)


if __name__ == "__main__":
    main()
