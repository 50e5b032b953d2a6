#!/usr/bin/env python3
"""Counts data and split parallelism on a generated graph, as a Markdown table and as parallel.svg in --work."""

import os

from harness import Harness, Report, json_lines, make_parser

HEADINGS = ["Devices", "Batch", "Layers", "Mode", "Rows loaded", "Repeated", "Edges computed", "Repeated"]
HEADINGS += ["Exchanged, MB", "Imbalance of rows", "Of edges"]


def cells(count: Report) -> list[str]:
    means = [count[key] / count["batches"] for key in ("rows", "repeated_rows", "edges", "repeated_edges")]
    return [
        *(str(count[key]) for key in ("devices", "batch_size", "depth")),
        ", ".join(filter(None, (count["mode"], count["partitioner"]))),
        *(f"{mean:,.0f}" for mean in means),
        f"{count['exchanged_bytes'] / count['batches'] / 1e6:,.1f}",
        *(f"{count[key]:.1%}" for key in ("row_imbalance", "edge_imbalance")),
    ]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("graph", choices=["small", "medium", "large"])
    args, sweep_flags = parser.parse_known_args()
    h = Harness(args)
    store = f"{args.graph}.store"
    os.chdir(h.work)  # for the plot's title
    if not (h.work / store).exists():
        h.ours("gnn-ingest", h.graph(args.graph), store, "--undirected")
    events = json_lines(h.our_command("gnn-bench", "parallel", store, "--out", ".", *sweep_flags))
    print("|", " | ".join(HEADINGS), "|\n" + "|---" * len(HEADINGS) + "|")
    for count in (event for event in events if event["event"] == "count"):
        print("|", " | ".join(cells(count)), "|")


if __name__ == "__main__":
    main()
