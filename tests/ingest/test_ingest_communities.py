"""SNAP's community files as labels."""

import gzip
import random

import pytest
from tables import read, refused


def by_the_rule(groups, most=None):
    ranked = sorted(groups, key=len, reverse=True)[:most]
    return {str(node): label for label, group in reversed(list(enumerate(ranked))) for node in group}


@pytest.mark.parametrize("most", [None, 1, 7])
def test_a_node_gets_the_largest_community_that_lists_it(tmp_path, most):
    rng = random.Random(most or 0)
    nodes = rng.sample(range(2**47), 9000)
    groups = [rng.sample(nodes, rng.choice([1, 5, 5, 900])) for _ in range(40)]
    text = "\ufeff# communities\r\n\r\n" + "\r\n".join("\t".join(map(str, group)) for group in groups)
    flags = ["--top-communities", most] if most else []
    graph = read(tmp_path, f"{nodes[0]} {nodes[1]}\n", *flags, communities=gzip.compress(text.encode()))
    assert graph["labels"] == by_the_rule(groups, most)


def test_a_line_has_no_limit(tmp_path):
    groups = [[5, 10**12], range(10**12, 10**12 + 200_000)]
    text = "".join(" ".join(map(str, group)) + "\n" for group in groups)
    assert read(tmp_path, "5 6\n", communities=text)["labels"] == by_the_rule(groups)


def test_members_match_text_ids(tmp_path):
    assert read(tmp_path, "1 a\na 2\n", "--ids", "text", communities="2\n1 3\n")["labels"] == {"1": 0, "3": 0, "2": 1}


def test_the_class_limit(tmp_path):
    text = "".join(f"{i}\n" for i in range(65537)) + "7 8\n"
    assert "has 65538 communities" in refused(tmp_path, "1 2\n", communities=text)
    graph = read(tmp_path, "1 2\n", "--top-communities", 2, communities=text)
    assert graph["labels"] == {"7": 0, "8": 0, "0": 1}


@pytest.mark.parametrize("bad", ["x", "-3", "1.5", str(2**47), "#"])
def test_a_bad_member_is_named(tmp_path, bad):
    assert "communities.csv: line 2, column 3" in refused(tmp_path, "1 2\n", communities=f"1\r\n1 2 {bad}\n")


def test_flags_that_do_not_fit(tmp_path):
    assert "no communities" in refused(tmp_path, "1 2\n", communities="# none\n")
    assert "excludes --labels" in refused(tmp_path, "0 1\n", communities="1\n", labels="0\n1\n", status=2)
    assert "needs --communities" in refused(tmp_path, "0 1\n", "--top-communities", 2, status=2)
