"""Tables that come in shards, through pipes, and packed."""

import ctypes
import gzip
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from graphs import as_words, ingest, refusal
from programs import command, summary

ROWS = [f"{i * 7 % 50},{i * 11 % 43}\n" for i in range(120)]
TEXT = "".join(ROWS).encode()


def zstd(data):
    """One frame with a checksum, from the library that the programs link."""
    library, out, checksum_flag = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(len(data) + 512), 201
    library.ZSTD_createCCtx.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.ZSTD_createCCtx())
    library.ZSTD_CCtx_setParameter(context, checksum_flag, 1)
    size = library.ZSTD_compress2(context, out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)))
    library.ZSTD_freeCCtx(context)
    return out[:size]


def fingerprint(source, store, *flags, **options):
    return summary("gnn-ingest", source, store, "--force", *flags, **options)["fingerprint"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "edges.csv").write_bytes(TEXT)
    return fingerprint(folder / "edges.csv", folder / "store")


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


@pytest.mark.parametrize("headers", [(), (0,), (0, 1, 2)])
def test_shards_are_one_table(tmp_path, expected, headers):
    texts = ["src,dst\n" * (i in headers) + "".join(ROWS[40 * i : 40 * i + 40]) for i in range(3)]
    files = {"e1.csv": texts[0].rstrip(), "e2.csv.gz": gzip.compress(texts[1].encode()), "e10.csv": "\ufeff" + texts[2]}
    assert fingerprint(write(tmp_path / "in", files) / "e*", tmp_path / "store") == expected


def test_a_folder_as_spark_writes_it(tmp_path, expected):
    files = {"_SUCCESS": "{}", ".part-00002.csv.crc": b"crc\0", "part-00000.csv": "", "part-00001.csv": "src,dst\n"}
    files |= {f"part-0000{2 + i}.csv": "src,dst\n" + "".join(ROWS[i::2]) for i in range(2)}
    assert fingerprint(write(tmp_path / "edges[1].csv", files), tmp_path / "store") == expected


def test_shards_by_row_come_in_natural_order(tmp_path):
    write(tmp_path, {"e.csv": "0,1\n", "y1": "3\n4\n", "y2": "\n\n", "y9": "5\n", "y10": "6\n"})
    for number, rows in {1: range(2), 2: range(0), 3: range(2, 5), 10: range(5, 6)}.items():
        np.save(tmp_path / f"x{number}.npy", np.array(rows, np.float32)[:, None])
    flags = "--labels", tmp_path / "y*", "--features", tmp_path / "x*.npy"
    graph = as_words(ingest(tmp_path / "e.csv", tmp_path / "store", *flags)[1])
    assert graph["labels"] == {"0": 3, "1": 4, "4": 5, "5": 6}
    assert graph["features"] == {str(i): [i] for i in range(6)}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("dst,src\n1,2\n", "e2: line 1, column 1: has 'dst' where the header of"),
        ("src,dst,w\n1,2,3\n", "e2: line 1, column 3: has 'w'"),
        ("src,dst\n1,2\n3,4.5\n", "e2: line 3, column 2: '4.5'"),
        ("1,2,3\n", "e2: line 1: expected 2 values"),
        ("1;2\n", "e2: line 1, column 1"),
        (gzip.compress(b"1,2\n")[:-3], "e2: the gzip data is cut short"),
    ],
)
def test_a_fault_is_blamed_on_its_shard(tmp_path, second, message):
    write(tmp_path, {"e1": b"src,dst\n" + TEXT, "e2": second})
    assert message in refusal(tmp_path / "e?")


def test_rows_are_blamed_on_their_shards(tmp_path):
    write(tmp_path, {"e": "0,1\n", "x1": "id,a\n0,1\n1,1\n", "x2": "id,a\n0,2\n", "t1": "0\n", "t2": "1\n9\n"})
    message = refusal(tmp_path / "e", "--features", tmp_path / "x?")
    assert "line 2 of shard 2: node 0 is listed twice, first at line 2 of shard 1" in message
    assert "t2: line 2: node 9" in refusal(tmp_path / "e", "--random-labels", 2, "--train", tmp_path / "t?")
    assert "no file has or matches this name" in refusal(tmp_path / "z*")


def test_array_shards_must_agree(tmp_path):
    np.save(tmp_path / "e1.npy", np.zeros((3, 2), int))
    np.save(tmp_path / "e2.npy", np.zeros((2, 2), int))
    assert "e2.npy: a (2, 2) array" in refusal(tmp_path / "e*")
    np.save(tmp_path / "e2.npy", np.zeros((4, 3), int))
    assert "e2.npy: has 3 columns" in refusal(tmp_path / "e*")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd])
def test_standard_input(tmp_path, expected, pack):
    data = pack(TEXT).decode("latin-1")
    assert fingerprint("-", tmp_path / "store", input=data, encoding="latin-1") == expected
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_one_pipe_serves_two_roles(tmp_path):
    write(tmp_path, {"e": TEXT, "n": "".join(f"{i},{i / 4},{i % 3}\n" for i in range(50))})
    os.mkfifo(tmp_path / "fifo")
    script = 'cat e > fifo & "$0" fifo piped --features <(gzip < n) --feature-columns id,feature,label'
    subprocess.run(["bash", "-c", script, *command("gnn-ingest")], cwd=tmp_path, check=True, timeout=60)
    flags = "--features", tmp_path / "n", "--feature-columns", "id,feature,label"
    whole = fingerprint(tmp_path / "e", tmp_path / "store", *flags)
    assert summary("gnn-info", tmp_path / "piped")["fingerprint"] == whole


def test_a_long_pipe_is_not_held_in_memory(tmp_path):
    text = ("#" + "x" * 1000 + "\n") * 100_000 + "1,2\n"
    (tmp_path / "e").write_text(text)
    with subprocess.Popen(["cat", tmp_path / "e"], stdout=subprocess.PIPE) as writer:
        piped = summary("gnn-ingest", "-", tmp_path / "store", stdin=writer.stdout)
    assert piped["edges"] == 1
    assert piped["spilled_bytes"] >= len(text)
    whole = summary("gnn-ingest", tmp_path / "e", tmp_path / "store", "--force")
    assert piped["peak_rss_bytes"] < whole["peak_rss_bytes"] + len(text) // 2


def test_a_silent_pipe_can_be_interrupted(tmp_path):
    with subprocess.Popen(command("gnn-ingest", "-", tmp_path / "store"), stdin=subprocess.PIPE) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 128 + signal.SIGINT
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("zst", zstd)])
def test_damage_to_packed_members_is_an_error(tmp_path, expected, suffix, pack):
    first, second = pack(TEXT[:301]), pack(TEXT[301:])
    path, whole = tmp_path / f"e.{suffix}", first + second
    path.write_bytes(whole)
    assert fingerprint(path, tmp_path / "good") == expected
    cuts = [0, 1, 9, len(first) - 1, len(first) + 1, len(first) + 4, len(first) + 12, len(whole) - 4, len(whole) - 1]
    flips = [0, 40, len(first) - 1, len(first), len(first) + 40, len(whole) - 1]
    damaged = [whole[:n] for n in cuts] + [whole[:n] + bytes([whole[n] ^ 16]) + whole[n + 1 :] for n in flips]
    for data in [*damaged, whole + b"1,2\n", whole + b"\n", whole + bytes(512)]:
        path.write_bytes(data)
        assert refusal(path).endswith(("data is cut short", "data is corrupt"))


@pytest.mark.parametrize(
    ("start", "advice"), [(b"PK\3\4", "zip"), (b"PAR1\x15", "Parquet"), (b"BZh91AY", "bzcat"), (b"\xfd7zXZ", "xzcat")]
)
def test_other_formats_are_named(tmp_path, start, advice):
    assert advice in refusal(write(tmp_path, {"e": start + bytes(20)}) / "e")
