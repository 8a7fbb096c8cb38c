import pytest

from support.gate import GateFolder


@pytest.fixture
def gate(tmp_path):
    return GateFolder(tmp_path)
