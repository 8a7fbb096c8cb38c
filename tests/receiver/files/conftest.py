import pytest

from tracescore.receiver.files import read_traces


@pytest.fixture
def read(tmp_path):
    """Gives the records of a file with this content, and its problems without the file's name."""

    def read(content):
        path, problems = tmp_path / "file", []
        path.write_bytes(content)
        records = [record for _, records in read_traces([path], problems.append) for record in records]
        return records, [problem.removeprefix(f"{path}: ") for problem in problems]

    return read
