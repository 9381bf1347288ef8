import pytest

from bladeray.models.folder import read_model
from bladeray.models.released import released_starter


@pytest.mark.parametrize(
    ("name", "fingerprint"), [("bladeyolo", "fa69d5388eaaff82"), ("scn", "946d2dacd97fe51b")]
)
def test_a_released_starter_can_still_be_had(name, fingerprint):
    assert released_starter(name).fingerprint == fingerprint != read_model(name).fingerprint
