"""What the tests of gnn-bench cache share."""

import csv
import xml.etree.ElementTree as ElementTree

from programs import events

POLICIES = ["ours", "degree", "lru", "belady"]
TIMES = ["seeds_per_s", "sample_seconds", "read_seconds", "compute_seconds", "limit"]
SVG = "{http://www.w3.org/2000/svg}"


class Sweep:
    """A sweep that must succeed, and all that it reports."""

    def __init__(self, store, out, *flags, device="cpu", **options):
        self.events = events("gnn-bench", "cache", store, "--out", out, "--devices", device, *flags, **options)
        self.runs, self.replays = (self.of_kind(kind) for kind in ("run", "replay"))
        self.csv = list(csv.DictReader((out / "cache.csv").read_text().splitlines()))
        self.svg = ElementTree.parse(out / "cache.svg").getroot()
        self.labels = [text.text for text in self.svg.iter(f"{SVG}text")]

    def of_kind(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def replays_of(self, policy):
        return [replay for replay in self.replays if replay["policy"] == policy]

    def check_replays(self):
        """Ours equals the run, and Belady bounds every policy, on the GPU and over both caches."""
        runs = [run for run in self.runs if run["fits"]]
        keys = ["gpu_cache_bytes", "host_cache_bytes", "rows", "gpu_hits", "host_hits", "miss_bytes"]
        for run, ours, *others, best in zip(runs, *map(self.replays_of, POLICIES), strict=True):
            assert [ours[key] for key in keys] == [run[key] for key in keys]
            for replay in [ours, *others]:
                assert replay["miss_bytes"] >= best["miss_bytes"]
                assert (replay["gpu_hits"] or 0) <= (best["gpu_hits"] or 0)
        assert all(replay[key] is None for replay in self.replays for key in [*TIMES, "disk_read_bytes"])
