"""The scores that auc and ap need are part of the plan."""

from programs import SANITIZED, summary
from training import least_budget, train


def test_ranking_many_classes_keeps_the_budget(tmp_path):
    store, n_classes = tmp_path / "store", 1000
    summary("gnn-bench", "generate", "--store", store, "--nodes", 80_000, "--dims", 4, "--classes", n_classes)
    flags = ["--hidden", 8, "--fanout", 1, "--max-steps", 1, "--threads", 1]
    plain, ranked = (least_budget(store, *flags, "--metric", metric) for metric in ("f1", "auc"))
    assert ranked > plain + (48 << 20)
    last = train(store, *flags, "--metric", "auc", "--memory", ranked)
    assert SANITIZED or last["peak_rss_bytes"] <= ranked
    assert 0 < last["test"]["auc"] < 1 and len(last["test_classes"]) == 100
    assert set(train(store, *flags, "--memory", plain)["test"]) == {"accuracy", "logloss", "f1"}
