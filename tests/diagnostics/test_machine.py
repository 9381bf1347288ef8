import pytest

from bladeray.diagnostics import agreement, machine, reference_photo
from bladeray.inspection.result import Inspection
from bladeray.inspection.runtime import processor
from testkit.trivial_model import TRIVIAL_MODEL, TrivialInspector, tiny_photo


@pytest.mark.parametrize("is_blind", [False, True])
def test_a_cpus_rounding_is_compared_with_float32(monkeypatch, is_blind):
    class Rounding(TrivialInspector):
        def inspect_batch(self, batch):
            if is_blind and processor.cpu_precision() != "float32":
                return [Inspection("inspected", 200, 200, None, ())]
            return super().inspect_batch(batch)

    photo = reference_photo.ReferencePhoto(tiny_photo(0, "stained"), {})
    monkeypatch.setattr(machine, "reference_photo", lambda: photo)
    monkeypatch.setattr(agreement, "load_model", Rounding)
    monkeypatch.setattr(processor, "cpu_features", lambda: ("bfloat16",))
    monkeypatch.delenv(processor.PRECISION_VARIABLE)

    device, _, model = machine.check_machine(TRIVIAL_MODEL, "cpu")

    assert "with bfloat16" in device.detail
    assert model.passed != is_blind
    remedy = f"only float32 finds oil_leakage at 0.90. Set {processor.PRECISION_VARIABLE}=float32"
    assert (remedy if is_blind else "in bfloat16 as in float32") in model.detail
