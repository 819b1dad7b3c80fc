import pytest

from foveal.ingest import folder as mirror_module
from foveal.ingest import ledger, stamps
from support.folders import Mirrored


@pytest.fixture
def hurried(monkeypatch):
    """Shorter waits, so that the tests are quick."""
    monkeypatch.setattr(stamps, "SETTLE_SECONDS", 0.02)
    monkeypatch.setattr(ledger, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(mirror_module, "LOSS_QUIET_SECONDS", 0.1)
    monkeypatch.setattr(mirror_module, "TICK_SECONDS", 0.05)


@pytest.fixture
def patient_folder(tmp_path):
    mirrored = Mirrored(tmp_path)
    yield mirrored
    mirrored.close()


@pytest.fixture
def folder(hurried, patient_folder):
    return patient_folder
