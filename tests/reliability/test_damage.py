"""Truncates and flips bits in stores and run folders. GNN_DAMAGE_CASES sets how often in each."""

import collections
import json
import os
import random
import shutil
import subprocess

import numpy as np
import pytest
from programs import command
from samples import EPOCHS, RUNS, make_all, predicting, resuming, training

N_CASES = int(os.environ.get("GNN_DAMAGE_CASES", 0))
BLOCK, FOOTER, LMDB_HEADER = 4096, 20, 152
# Caches check whole chunks. These settings read single rows, which reach the samplers and kernels unchecked.
READERS = [["--io", "mmap"], ["--io", "mmap"], ["--io", "pread", "--host-cache", 0], []]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return make_all(tmp_path_factory.mktemp("samples"))


def flip(data, rng, places):
    data = bytearray(data)
    data[rng.choice(places)] ^= 1 << rng.randrange(8)
    return bytes(data)


def in_use(data, blocks):
    """The bytes of those blocks that lie in or beside a word other than zero: most of a tiny store is padding."""
    used = np.frombuffer(data[: len(data) // 8 * 8], "u8").nonzero()[0] * 8
    return [int(at) + k for at in used[np.isin(used // BLOCK, blocks)] for k in range(8)]


def store_damages(data):
    """Functions of a generator, by the layout in docs/store-format.md."""
    n_sealed = int.from_bytes(data[-12:-8], "little")
    end = len(data) - FOOTER - 8 * n_sealed
    sealed = set(np.frombuffer(data, "<i8", n_sealed, end).tolist())
    start = data.rindex(b"gnnstore")
    manifest = range(start, start + 24 + int.from_bytes(data[start + 12 : start + 16], "little"))
    headers = [*range(LMDB_HEADER), *range(BLOCK, BLOCK + LMDB_HEADER)]
    tree = [at for at in in_use(data, [b for b in sealed if b > 1]) if at not in manifest]
    chunks = [b for b in range(end // BLOCK) if b not in sealed]
    firsts = [b for b in chunks if data[b * BLOCK : b * BLOCK + 8] == b.to_bytes(8, "little")]
    # Each array is as likely as any other, whatever its size.
    rows = [places for b in chunks if b not in firsts and (places := in_use(data, [b]))]

    def zero_block(rng):
        at = rng.randrange(end // BLOCK) * BLOCK
        return data[:at] + bytes(BLOCK) + data[at + BLOCK :]

    def unsealed(rng):
        """With the seal cut or spoilt, nothing vouches for LMDB's pages."""
        bad = rng.choice([data[: rng.randrange(end + 1, len(data))], flip(data, rng, range(len(data) - 8, len(data)))])
        for _ in range(20):
            bad = flip(bad, rng, rng.choice([headers, tree, tree, tree, tree]))
        return bad

    return {
        "LMDB's headers": lambda rng: flip(data, rng, headers),
        "LMDB's tree": lambda rng: flip(data, rng, tree),
        "manifest": lambda rng: flip(data, rng, manifest),
        "seal": lambda rng: flip(data, rng, range(end, len(data))),
        "seal and tree": unsealed,
        "chunk's header": lambda rng: flip(data, rng, [b * BLOCK + k for b in firsts for k in range(16)]),
        "anywhere": lambda rng: flip(data, rng, range(len(data))),
        "zeroed block": zero_block,
        "cut": lambda rng: data[: rng.choice([rng.randrange(len(data)), rng.randrange(end // BLOCK + 1) * BLOCK])],
        **{f"rows {k}": lambda rng: flip(data, rng, rng.choice(rows)) for k in range(7)},
    }


def file_damage(data, rng):
    if rng.random() < 0.25:
        return data[: rng.choice([0, rng.randrange(len(data)), len(data) - 1])]
    return flip(data, rng, rng.choice([range(min(len(data), 100)), in_use(data, range(len(data))), range(len(data))]))


class Copy:
    """A sample's store and run, in a folder where they may be spoilt."""

    def __init__(self, samples, folder, name):
        self.samples, self.folder, self.name = samples, folder, name
        self.store, self.run = folder / f"{RUNS[name][0]}.store", folder / f"{name}.run"
        shutil.copytree(samples / self.store.name, self.store)
        if name == "classes":
            shutil.copytree(samples / "temporal.run", folder / "temporal.run")
        self.case, self.message = "undamaged", ""
        self.restore_run()

    def restore_run(self):
        shutil.rmtree(self.run, ignore_errors=True)
        shutil.copytree(self.samples / self.run.name, self.run)

    def attempt(self, program, *args, keys=()):
        """Those keys of the summary, or None after a clean refusal. A crash or a hang fails the test."""
        line = command(program, *args, "--json")
        done = subprocess.run(line, cwd=self.folder, capture_output=True, errors="replace", timeout=120)
        errors = [text for text in done.stderr.splitlines() if not text.startswith(f"{program}: note: ")]
        assert (done.returncode, len(errors)) in [(0, 0), (1, 1)], (self.case, line, done.returncode, done.stderr)
        if errors:
            self.message = errors[0]
            return None
        last = json.loads(done.stdout.splitlines()[-1])
        return [last[key] for key in keys]

    def info(self):
        node = {"texts": ["nœud 3"], "typed": [3, "--type", "user"], "clicks": [3, "--type", "example"]}
        return self.attempt("gnn-info", self.store.name, "--node", *node.get(self.name, [3]), keys=["schema", "node"])

    def learn(self, *args):
        return self.attempt("gnn-train", *args, keys=["weights_hash", "loss", "valid", "test"])

    def train(self, *flags):
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        return self.learn(*training(self.name), "--out", "new", "--epochs", EPOCHS, *flags)

    def resume(self):
        return self.learn(*resuming(self.name))

    def predict(self, *flags):
        done = self.attempt("gnn-predict", *predicting(self.name), *flags)
        return None if done is None else (self.folder / "out.csv").read_bytes()


@pytest.mark.parametrize("name", RUNS)
def test_verify_finds_what_would_change_a_result(samples, tmp_path, name):
    copy, outcomes = Copy(samples, tmp_path, name), collections.Counter()
    good = [copy.info(), copy.train(), copy.predict()]
    assert all(good), copy.message
    damages = list(store_damages((copy.store / "data.mdb").read_bytes()).items())
    for case in range(N_CASES or len(damages)):
        rng, (kind, damage) = random.Random(f"{name} {case}"), damages[case % len(damages)]
        copy.case = f"case {case}, {kind}"
        (copy.store / "data.mdb").write_bytes(damage(rng))
        verified = copy.attempt("gnn-info", copy.store.name, "--verify") is not None
        assert verified or copy.store.name in copy.message, (copy.case, copy.message)
        reader = rng.choice(READERS)
        results = [copy.info(), copy.train(*reader), copy.predict(*reader[:2])]
        assert not verified or results == good, (copy.case, copy.message)
        assert reader or results[1] in (None, good[1]), copy.case  # What fits in memory is checked as it loads.
        if not verified and name in ("plain", "links"):
            copy.attempt("gnn-partition", copy.store.name, "--parts", 2, "--out", f"{case}.parts", *reader[:2])
        outcomes["harmless" if verified else "found"] += 1
        for program, result, right in zip(["info", "train", "predict"], results, good, strict=True):
            outcomes[f"misread by {program}"] += result not in (None, right)
    print(name, "store", dict(+outcomes))
    assert outcomes["found"] > outcomes["harmless"]


@pytest.mark.parametrize("name", RUNS)
def test_a_damaged_run_never_gives_other_weights(samples, tmp_path, name):
    copy, outcomes = Copy(samples, tmp_path, name), collections.Counter()
    files = sorted(path.name for path in copy.run.iterdir())
    targets = [file for file in files if file.endswith((".rows", ".safetensors")) and "previous" not in file]
    good = [copy.predict(), copy.predict("--last"), copy.resume(), copy.predict()]
    assert all(good), copy.message
    for case in range(N_CASES or len(targets)):
        rng = random.Random(f"{name} {case}")
        copy.restore_run()
        path = copy.run / (rng.choice(files) if case % 5 == 4 else targets[case % len(targets)])
        copy.case = f"case {case}, {path.name}"
        path.write_bytes(file_damage(path.read_bytes(), rng))
        if path.name == "previous.safetensors":
            (copy.run / "checkpoint.safetensors").unlink()
        results = [copy.predict(), copy.predict("--last"), copy.resume()]
        if results[-1] is None:
            assert path.name in copy.message, (copy.case, copy.message)
        if path.name == "checkpoint.safetensors":
            assert results[1:] == [None, None], copy.case
            path.unlink()
            assert copy.resume() == good[2], (copy.case, copy.message)
        results.append(copy.predict() if results[-1] else None)
        assert all(result in (None, right) for result, right in zip(results, good, strict=True)), copy.case
        outcomes["refused" if None in results else "harmless"] += 1
    print(name, "run", dict(outcomes))
    assert outcomes["refused"]
