import pytest
from programs import data_set
from training import ingest, train


@pytest.mark.parametrize("name, least", [("cora", 0.77), ("pubmed", 0.75)])
def test_the_defaults_train_well(tmp_path, name, least):
    store = ingest(data_set(name), tmp_path / "store", "--undirected")
    assert train(store)["test"]["accuracy"] >= least
