"""A temporal score depends on the events before its time, and on no others."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from timelines import BATCH, CONFIGS, MODELS, START, embeddings, learn, logits, store_of, stream

N_NODES, N_EVENTS = 12, 200
# The events from `first` to `end` share the queries' time. Those just before them share the second before.
CASES = {
    "within_a_batch": (102, 108),
    "over_boundaries": (104, 137),
    "from_a_boundary": (110, 125),
    "alone": (109, 110),
}


def history(first, end):
    """Its queries are at 1700000001, which a float32 cannot tell from 1700000000."""
    events = stream(N_EVENTS, N_NODES)
    events[:, 2] += START - 1 - events[first - 15, 2]
    events[first - 14 : first, 2], events[first:end, 2] = START, START + 1
    events[end:, 2] += START + 2 - events[end, 2]
    assert len(set(events[:first, 0])) == N_NODES and np.all(np.diff(events[:, 2]) >= 0)
    return events


def futures(events, first):
    """Other events from `first` on: none, new ones at the same times, and more at later times among more nodes."""
    rng = np.random.default_rng(first)
    rewired, later = events.copy(), stream(300, 2 * N_NODES, seed=1)
    rewired[first:, :2], rewired[first:, 3] = rng.integers(4, size=(N_EVENTS - first, 2)), 9
    later[:, :3] += [-5, -5, 2]  # The new ids lie on both sides of the old.
    return {"none": events[:first], "rewired": rewired, "later": np.vstack([events[:first], later])}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """By case and then by name."""
    folder, made = tmp_path_factory.mktemp("stores"), {}
    for case, (first, end) in CASES.items():
        events = history(first, end)
        previous, older = events.copy(), events.copy()
        previous[first - 1, 3] += 5
        older[events[:, 2] < START, 3] += 5
        streams = {"true": events, "previous": previous, "older": older, **futures(events, first)}
        made[case] = {name: store_of(folder / f"{case}-{name}", rows) for name, rows in streams.items()}
    return made


@pytest.fixture(scope="module", params=MODELS + CONFIGS)
def run(request, stores, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param) / "run"
    learn(stores["alone"]["true"], path, request.param, "--no-eval")
    return path


def all_pairs(*times):
    return [(u, v, time) for time in times for u in range(N_NODES) for v in range(0, N_NODES, 3)]


@pytest.mark.parametrize("case", CASES)
def test_events_at_or_after_a_time_change_no_bit(run, stores, case):
    scores = {name: logits(run, all_pairs(START, START + 1), "--store", path) for name, path in stores[case].items()}
    for name in ("none", "rewired", "later"):
        assert_array_equal(scores[name], scores["true"], name)
    # The controls. One event at 1700000000 shows a second later, though to memory alone only once its batch is over.
    then, later = np.abs(scores["previous"] - scores["true"]).reshape(2, -1).max(1)
    has_only_memory = run.parent.name.lower().startswith(("jodie", "apan"))
    assert then == 0 and (later == 0 if has_only_memory and CASES[case][0] % BATCH else later > 1e-5)
    assert np.abs(scores["older"] - scores["true"]).reshape(2, -1).max(1).min() > 1e-4


def test_embeddings_are_as_blind_and_later_ones_are_not(run, stores):
    true, rewired = (stores["over_boundaries"][name] for name in ("true", "rewired"))
    now, later = ([(node, time) for node in range(N_NODES)] for time in (START + 1, START + 9))
    assert_array_equal(embeddings(run, now, "--store", true), embeddings(run, now, "--store", rewired))
    assert np.abs(embeddings(run, later, "--store", true) - embeddings(run, later, "--store", rewired)).max() > 1e-3


def test_a_finer_time_than_the_stores_sees_what_precedes_it(run, stores):
    flags = ["--store", stores["over_boundaries"]["true"]]
    assert_array_equal(logits(run, all_pairs(f"{START}.001"), *flags), logits(run, all_pairs(START + 1), *flags))


def test_batches_of_one_event_show_memory_all_of_the_past_and_no_more(run, stores):
    true, previous, rewired = (
        logits(run, all_pairs(START + 1), "--batch-size", 1, "--store", stores["over_boundaries"][name])
        for name in ("true", "previous", "rewired")
    )
    assert np.array_equal(true, rewired) and np.abs(true - previous).max() > 1e-5
