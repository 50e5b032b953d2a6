"""report.html: from real runs, and from described ones for what this machine cannot be made to do."""

import json
import os
import re
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from programs import BUILD, SANITIZED, run, summary
from training import generate, simulator

FLAGS = ["--hidden", 8, "--fanout", "3,2", "--batch-size", 16]
GIB, WIDTH, HEIGHT = 1 << 30, 310, 190
HOSTILE = "=1+1,\"'</td><script>alert(1)</script><!--&amp;é%s%n"


class Page:
    """Every page is well-formed, fetches nothing, and draws only inside its plots."""

    def __init__(self, folder):
        self.source = (folder / "report.html").read_text()
        self.root = ElementTree.fromstring(self.source)
        assert not re.search(r"url\(|@import", self.root.findtext("head/style"))
        for element in self.root.iter():
            assert element.tag not in ("script", "link", "img", "iframe")
            assert not {"src", "href"} & set(element.attrib)
            assert not re.search(r"\b(nan|inf)\b", " ".join([*element.attrib.values(), element.text or ""]))
        for line in self.root.iter("polyline"):
            assert (points(line) >= 0).all() and (points(line) <= [WIDTH, HEIGHT]).all()
        sections = [s for s in self.root.iter("section") if s.find("svg[@class='chart']") is not None]
        self.charts = {s.findtext("h2").strip(): s.find("svg") for s in sections}

    def find(self, name):
        return self.root.find(f".//*[@id='{name}']")

    def text(self, name):
        return "".join(self.find(name).itertext())

    def table(self, name):
        rows = [["".join(cell.itertext()) for cell in row] for row in self.find(name).findall("table/tr")]
        return {row[0]: row[1:] for row in rows}


def points(line):
    return np.array([pair.split(",") for pair in line.get("points").split()], float).reshape(-1, 2)


def values(chart, pixels):
    """Reads places on a linear chart off its labels, as a person would."""
    labels = [
        (float(label.text.replace("k", "e3").replace("M", "e6")), label.get("text-anchor"))
        for label in chart.iter("text")
        if label.text != "Step"
    ]
    x, y = ([value for value, anchor in labels if anchor == side] for side in (None, "end"))
    pixels = np.array(pixels, float).reshape(-1, 2)
    return np.interp(pixels[:, 0], [0, WIDTH], [x[0], x[-1]]), np.interp(pixels[:, 1], [0, HEIGHT], [y[-1], y[0]])


def curve(chart, name):
    return values(chart, points(chart.find(f"polyline[@class='{name}']")))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("graph") / "store", 400)


def train(store, out, *flags, device="cpu", **options):
    return summary("gnn-train", store, "--out", out, "--devices", device, *FLAGS, *flags, **options), Page(out)


def test_a_resumed_run_is_drawn_as_it_was_logged(store, tmp_path):
    first, _ = train(store, tmp_path, "--epochs", 3, "--lr", 0.02, "--lr-schedule", "step", "--lr-every", 2)
    last, page = train(store, tmp_path, "--epochs", 6, "--resume")
    log = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert page.text("state") == "Finished: it ran all its epochs. It was resumed 1 time."
    assert page.table("scores") == {k: [f"{last[part][k]:.4f}" for part in ("valid", "test")] for k in last["test"]}
    assert page.table("options")["fanout"] == ["3,2"] and page.text("advice").startswith("The bottleneck is")

    steps, losses = curve(page.charts["Training loss"], "faint")
    assert steps == pytest.approx(np.arange(last["steps"]) + 1, abs=0.05)
    assert losses == pytest.approx([e["loss"] for e in log if e["event"] == "step"], abs=0.005)
    chart = page.charts["Validation accuracy"]
    assert curve(chart, "line")[1] == pytest.approx([e["valid"]["accuracy"] for e in log if "valid" in e], abs=0.001)
    best = chart.find("circle[@class='best']")
    step, score = values(chart, [best.get("cx"), best.get("cy")])
    assert round(step[0]) == last["best_step"] and score[0] == pytest.approx(last["valid"]["accuracy"], abs=0.001)
    (resume,) = chart.findall("path[@class='resume']")
    assert round(values(chart, [resume.get("d")[1:].split()[0], 0])[0][0]) == first["steps"]
    assert curve(page.charts["Learning rate"], "line")[1] == pytest.approx(np.repeat([0.02, 0.01, 0.005], 4), abs=1e-4)


def test_one_step_without_validation(store, tmp_path):
    last, page = train(store, tmp_path, "--max-steps", 1, "--no-eval", "--host-cache", "30%")
    assert list(page.charts) == ["Training loss"] and page.charts["Training loss"].find("circle") is not None
    assert "Neither validated nor tested" in page.text("scores") and "Validating" not in page.table("time")
    hits, host = page.table("hits"), last["hit_rate"]["host"]
    assert (hits["Host cache"], hits["Disk"]) == ([f"{host:.1%}"], [f"{1 - host:.1%}"]) and "Own GPU" not in hits


def test_simulated_gpus_have_tiers_but_no_times(store, tmp_path):
    flags = ["--max-steps", 3, "--gpu-cache", "10%", "--host-cache", "20%"]
    last, page = train(store, tmp_path, *flags, device="auto", env=simulator(devices=2))
    assert "not measured" in page.text("advice") and "Not measured" in page.text("time")
    assert "Training time" not in page.text("figures")
    gpu, peer, host = (last["hit_rate"][tier] for tier in ("gpu", "peer", "host"))
    shown = [float(page.table("hits")[tier][0][:-1]) / 100 for tier in ("Own GPU", "Peer GPUs", "Host cache", "Disk")]
    assert min(shown) > 0 and shown == pytest.approx([gpu - peer, peer, host, 1 - gpu - host], abs=0.001)


def test_paths_and_options_stay_text(store, tmp_path):
    out = tmp_path / HOSTILE
    _, page = train(store, out, "--max-steps", 1, "--scratch", out, "--memory", "1G")
    assert page.root.findtext("head/title") == page.root.findtext("body/h1") == f"Run {out}"
    assert page.table("options")["scratch"] == [str(out)] and page.table("options")["memory"] == ["1.0 GiB"]


def test_a_real_run_short_of_memory_is_told_to_raise_it(store, tmp_path):
    """The times and the cache are described; the options and the rest of the plan are as gnn-train records them."""
    last, _ = train(store, tmp_path, "--max-steps", 1, "--no-eval", "--memory", "1G")
    first = json.loads((tmp_path / "metrics.jsonl").read_text().splitlines()[0])
    first["plan"]["host_cache_bytes"] //= 2
    options = json.loads((tmp_path / "run.json").read_text())["options"]
    assert verdict(describe(tmp_path, [first], options, **last | READING))[1] == ["--memory"]


def start(steps=0, sampler="cpu", io="uring", **plan):
    """By default, all of a float32 store is in host memory."""
    sizes = {
        "memory_bytes": 16,
        "working_bytes": 1,
        "adjacency_bytes": 2,
        "adjacency_cache_bytes": 2,
        "window_bytes": 1,
    }
    sizes |= {"feature_bytes": 8, "host_cache_bytes": 8, "gpu_cache_bytes": 0, "gpu_shards": 0} | plan
    plan = {key: value * GIB if key.endswith("bytes") else value for key, value in sizes.items()}
    device = "GPU" if plan["gpu_shards"] else "CPU"
    return {
        "event": "start",
        "steps": steps,
        "device": device,
        "ranks": 1,
        "sampler": sampler,
        "io": io,
        "nodes": 1 << 24,
        "plan": plan,
    }


def stages(compute=100, wait=1, sample=5, read=1):
    return {"stage_seconds": {"compute": compute, "wait": wait, "sample": sample, "read": read}}


def epoch(steps, valid_seconds=1, score=0.5, **rest):
    return {
        "event": "epoch",
        "steps": steps,
        "valid": {"f1": score},
        "valid_seconds": valid_seconds,
        **stages(),
        **rest,
    }


def describe(folder, log, options=None, **results):
    """Log lines are events, or bytes to write as they are."""
    base = {"steps": 100, "metric": "f1", "ended_by": "epochs", "hit_rate": {"host": 0.5}, "disk_read_bytes": 0}
    (folder / "summary.json").write_text(json.dumps(base | stages() | results))
    (folder / "run.json").write_text(json.dumps({"features": 128, "store": HOSTILE, "options": options or {}}))
    with open(folder / "metrics.jsonl", "wb") as file:
        file.writelines(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n" for line in log)
    peak = subprocess.run([BUILD / "tests" / "save_page", folder], capture_output=True, check=True, timeout=600).stdout
    page = Page(folder)
    page.peak_bytes = int(peak)
    return page


READING, SAMPLING = stages(wait=200, read=290), stages(wait=200, sample=290)
UPLOADING = {"gpu_step": {"upload_bytes": 10 * GIB}}
COLD, GPU = {"host_cache_bytes": 1}, {"gpu_shards": 1, "gpu_cache_bytes": 2, "host_cache_bytes": 6}
PAGING = {"hit_rate": {"host": None}, "disk_read_bytes": 90 * GIB}
CASES = [  # the start, the options, the summary; the cause and the flags
    (start(), {}, {}, "computing on the CPU", ["--fanout"]),
    (start(), {"threads": "1"}, {}, "computing on the CPU", ["--threads"]),
    (start(), {"threads": "4096", "devices": "cpu"}, {}, "computing on the CPU", ["--devices auto", "--fanout"]),
    (start(**COLD), {"memory": str(16 * GIB)}, stages(read=90), "computing on the CPU", ["--fanout"]),
    (start(**COLD), {"memory": str(16 * GIB)}, READING, "reading features from the disk", ["--memory"]),
    (
        start(**COLD),
        {"memory": str(16 * GIB), "host-cache": str(1 * GIB)},
        READING,
        "reading features from the disk",
        ["--host-cache"],
    ),
    (start(**COLD), {}, READING, "reading features from the disk", ["gnn-ingest --dtype f16"]),
    (start(**COLD), {"memory": str(64 * GIB)}, READING, "reading features from the disk", ["gnn-ingest --dtype f16"]),
    (start(**COLD, feature_bytes=4), {}, READING, "reading features from the disk", ["--fanout"]),
    (start(**GPU | COLD), {"gpu-cache": str(2 * GIB)}, READING, "reading features from the disk", ["--gpu-cache"]),
    (
        start(**GPU | COLD),
        {"memory": str(16 * GIB)},
        stages(100, 200, 900, 290),
        "reading features from the disk",
        ["--memory"],
    ),
    (start(), {"memory": str(16 * GIB)}, READING, "sampling on the CPU", ["--fanout"]),
    (start(**COLD), {"memory": str(16 * GIB)}, SAMPLING, "sampling on the CPU", ["--fanout"]),
    (
        start(adjacency_cache_bytes=1),
        {"memory": str(16 * GIB)},
        SAMPLING,
        "reading adjacency from the disk",
        ["--memory"],
    ),
    (
        start(adjacency_cache_bytes=0),
        {"host-cache": str(8 * GIB)},
        SAMPLING,
        "reading adjacency from the disk",
        ["--host-cache"],
    ),
    (start(adjacency_cache_bytes=0), {}, SAMPLING, "reading adjacency from the disk", ["--fanout"]),
    (start(**GPU), {"threads": "1"}, SAMPLING, "sampling on the CPU", ["--threads"]),
    (start(**GPU), {"sampler": "cpu"}, SAMPLING, "sampling on the CPU", ["--sampler auto"]),
    (start(0, "pinned", **GPU, adjacency_cache_bytes=0), {}, SAMPLING, "sampling over PCIe", ["--sampler gpu"]),
    (start(0, "gpu", **GPU, adjacency_cache_bytes=0), {}, SAMPLING, "sampling on the GPU", ["--fanout"]),
    (start(**GPU), {}, {"gpu_step": {"upload_bytes": GIB}}, "computing on the GPU", ["--precision tf32"]),
    (start(**GPU), {"precision": "bf16"}, {}, "computing on the GPU", ["--fanout"]),
    (start(**GPU), {"gpu-cache": str(2 * GIB)}, UPLOADING, "probably uploading features over PCIe", ["--gpu-cache"]),
    (start(**GPU), {}, UPLOADING, "probably uploading features over PCIe", ["gnn-ingest --dtype f16"]),
    (start(gpu_shards=1, gpu_cache_bytes=8), {}, UPLOADING, "probably uploading over PCIe", ["--sampler gpu"]),
    (start(io="mmap", memory_bytes=4), {}, PAGING, "probably paging in a store that exceeds the memory", ["--io auto"]),
    (start(io="mmap"), {}, PAGING, "computing on the CPU", ["--fanout"]),
]


def verdict(page):
    """The cause and the flags, each of which its program's help must list."""
    assert page.text("advice").count(".") == 1 and page.text("advice").endswith(".")
    flags = [code.text for code in page.find("advice").iter("code")]
    for words in map(str.split, flags):
        program, flag, *value = ["gnn-train", *words] if words[0].startswith("--") else words
        assert re.search(rf"^\s+{flag} \S*{''.join(value)}", run(program, "--help").stdout, re.MULTILINE)
    return page.find("advice").findtext("b"), flags


@pytest.mark.parametrize("first, options, results, cause, flags", CASES)
def test_the_bottleneck_and_its_flag(tmp_path, first, options, results, cause, flags):
    if flags == ["--threads"] and len(os.sched_getaffinity(0)) == 1:
        flags = ["--fanout"]
    assert verdict(describe(tmp_path, [first, epoch(100)], options, **results)) == (cause, flags)


@pytest.mark.parametrize("steps, flag, share", [([50, 100], "--eval-every", "86%"), ([100], "--eval-fanout", "75%")])
def test_validation_as_the_bottleneck(tmp_path, steps, flag, share):
    page = describe(tmp_path, [start(), *(epoch(step, 303) for step in steps)])
    assert verdict(page) == ("validation", [flag]) and share in page.text("advice")


def test_a_run_resumed_with_more_memory_is_judged_by_its_whole_epochs_since(tmp_path):
    log = [start(**COLD), epoch(40, **READING), start(50), epoch(80, **READING)]
    assert "until a whole epoch" in describe(tmp_path, log, **READING).text("advice")
    page = describe(tmp_path, [*log, epoch(100)], **READING)
    assert verdict(page)[0] == "computing on the CPU" and page.text("advice").startswith("Since resuming")
    assert verdict(describe(tmp_path, [*log[:2], start(100)], **READING))[0] == "reading features from the disk"


def test_any_metrics_and_class_names_stay_text(tmp_path):
    classes = [
        {"name": name, "support": 7, "precision": None, "recall": 0.25, "f1": 1.0} for name in (HOSTILE, "a\1", 3)
    ]
    scores = {"valid": {HOSTILE: -2.5, "auc": None}, "test": {"auc": 0.75, "mse": 1e30}, "metric": HOSTILE}
    page = describe(tmp_path, [start(), epoch(9, valid={HOSTILE: -2.5})], test_classes=classes, ended_by=None, **scores)
    assert page.table("classes") == {name: ["7", "–", "0.2500", "1.0000"] for name in (HOSTILE, "a?", "3")}
    assert page.table("scores") == {HOSTILE: ["-2.5000", "–"], "auc": ["–", "0.7500"], "mse": ["–", "1.000e+30"]}
    assert page.table("setting")["Store"] == [HOSTILE] and f"Validation {HOSTILE}" in page.charts
    assert page.text("state").startswith("Unfinished")


def test_damaged_lines_are_counted_and_left_out(tmp_path):
    damaged = [b"\0\xff\n", b'{"event": "st\n', b"[1]\n", b"x" * 200_000 + b"\n", epoch(10**15), epoch(-1)]
    page = describe(tmp_path, [*damaged, epoch(20, score=0.25), epoch(30, None, None), epoch(40, score=0.75), b'{"ev'])
    assert page.text("damage").endswith(": 7.") and "Too little was recorded" in page.text("advice")
    assert np.array(curve(page.charts["Validation f1"], "line")) == pytest.approx(
        np.array([[20, 40], [0.25, 0.75]]), 0.01
    )


@pytest.mark.parametrize(
    "scores", [[0], [-3], [1, 1 + 1e-15], [-1.7e308, 1.7e308], [1e-320, 1e308], [5e-324], [1.7e308], [-9e9, -2, 1e-9]]
)
def test_any_values_get_a_readable_axis(tmp_path, scores):
    page = describe(tmp_path, [epoch(step + 1, score=score) for step, score in enumerate(scores)])
    chart = page.charts["Validation f1"]
    labels = [label.text for label in chart.iter("text") if label.get("text-anchor")]
    assert 2 <= len(set(labels)) == len(labels) <= 8 and max(map(len, labels)) <= 10
    heights = list(-points(chart.find("polyline"))[:, 1])
    assert len(heights) == len(scores) and heights == sorted(heights)


def test_a_million_lines_are_thinned_in_little_memory_and_keep_their_spike(tmp_path):
    n = 1_000_000
    lines = (b'{"event":"step","step":%d,"loss":%d}\n' % (i, 9 if i == 654_321 else 1 + i % 2) for i in range(1, n + 1))
    small, page = describe(tmp_path, [start()]), describe(tmp_path, lines, steps=n)
    (tmp_path / "metrics.jsonl").unlink()
    assert len(page.source) < 40_000 and (SANITIZED or page.peak_bytes - small.peak_bytes < 2 << 20)
    assert curve(page.charts["Training loss"], "faint")[1] == pytest.approx(1.5, abs=0.01)
    steps, losses = curve(page.charts["Training loss"], "band")
    assert losses.max() == pytest.approx(9, abs=0.01) and steps[losses.argmax()] == pytest.approx(654_321, abs=4000)
