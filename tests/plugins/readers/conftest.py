import pytest

from automl_ts.data.formats import Formats


@pytest.fixture
def read(tmp_path):
    """Reads bytes or text as a file with the given name."""
    formats = Formats()

    def read(content, name="sample", **options):
        path = tmp_path / name
        path.write_bytes(content.encode("latin-1") if isinstance(content, str) else content)
        return formats.read(path, **options)

    return read
