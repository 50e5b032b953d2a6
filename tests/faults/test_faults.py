"""Fails allocations, reads, writes, syncs, CUDA calls and collectives in turn; see docs/reliability.md.

GNN_FAULTS is `all`, `sites`, or how many faults of each kind to draw, and may differ by kind: `all,alloc=sites`."""

import os

import pytest
from scenarios import NAMES, SLOW_NAMES, Scenarios
from sweep import Host, Sweep

DEPTH, *BY_KIND = os.environ.get("GNN_FAULTS", "1").split(",")
DEPTHS = dict(setting.split("=") for setting in BY_KIND)
seen = set()  # stacks that an earlier scenario has covered


@pytest.fixture(scope="module")
def scenarios(tmp_path_factory):
    host = Host(tmp_path_factory.mktemp("host"))
    yield Scenarios(tmp_path_factory.mktemp("inputs"), host)
    host.close()


@pytest.mark.parametrize("name", NAMES if DEPTH.isdigit() else NAMES + SLOW_NAMES)
def test_every_fault_ends_cleanly(scenarios, name):
    sweep = Sweep(scenarios.host, name, scenarios.make(name))
    n_problems = 0
    for kind, calls in sweep.calls.items():
        for problem in filter(None, map(sweep.attempt, sweep.choose(kind, DEPTHS.get(kind, DEPTH), seen))):
            print(f"\n{name} {problem}", end="", flush=True)  # at once, as a sweep is long
            n_problems += 1
        ends = ", ".join(f"{sweep.tally[kind, end]} {end}" for end in ("refused", "absorbed", "missed"))
        print(f"\n{name} {kind}: {len(calls)} calls, {len({stack for _, stack in calls})} stacks; {ends}", end="")
    assert not n_problems
    assert not sweep.tally or any(end != "missed" for _, end in sweep.tally), "no fault took effect"
