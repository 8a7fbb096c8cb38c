import gzip
import io
import random

import pytest
from cramjam import snappy

from tracescore.receiver.decompression import Corrupt, TooLarge, decompress, open_stream, stream_encoding, zstd

TEXT = random.Random(1).randbytes(50_000).hex().encode() * 2
FORMS = [
    pytest.param("gzip", gzip.compress, id="gzip"),
    pytest.param("zstd", zstd.compress, id="zstd"),
    pytest.param("snappy", snappy.compress_raw, id="snappy block"),
    pytest.param("snappy", snappy.compress, id="snappy from an older Collector"),
    pytest.param("x-snappy-framed", snappy.compress, id="snappy framed"),
]


@pytest.mark.parametrize(("encoding", "compress"), FORMS)
def test_the_limit_is_exact(encoding, compress):
    body = bytes(compress(TEXT))
    assert decompress(encoding, body, len(TEXT)) == TEXT
    assert decompress(encoding, bytes(compress(b"")), 10) == b""
    with pytest.raises(TooLarge):
        decompress(encoding, body, len(TEXT) - 1)


@pytest.mark.parametrize(("encoding", "compress"), FORMS)
def test_a_cut_or_foreign_body_is_corrupt(encoding, compress):
    for body in (bytes(compress(TEXT))[:-5], b"not compressed at all"):
        with pytest.raises(Corrupt):
            decompress(encoding, body, 2**20)


@pytest.mark.parametrize(("encoding", "compress"), FORMS[:2])
def test_a_stream_is_known_by_its_start_and_read_across_frames(encoding, compress):
    stored = compress(b"one\nt") + compress(b"wo\n")
    assert (stream_encoding(stored[:4]), stream_encoding(b'{"re')) == (encoding, None)
    assert list(open_stream(encoding, io.BytesIO(stored))) == [b"one\n", b"two\n"]


@pytest.mark.parametrize(("encoding", "compress"), FORMS)
def test_what_lies_past_the_limit_is_never_inflated(encoding, compress):
    """The damage at the end would show if it were."""
    with pytest.raises(TooLarge):
        decompress(encoding, bytes(compress(TEXT * 10))[:-5], 1000)
