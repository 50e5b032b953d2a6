#!/usr/bin/env python3
"""Measures the relational models' test accuracy, at the settings of peers/pyg_hetero.py and with no flags."""

from pathlib import Path

from accuracy import percent
from harness import Harness, make_parser

PEER_FLAGS = (
    "--input-layer on --head linear --norm none --activation relu --hidden 64 --dropout 0.5 --fanout -1,-1"
    " --lr 0.005 --weight-decay 0 --epochs 50 --batch-size 100000"
)
# Each of our models: the peer's name for it, and what else makes it the same.
MODELS = {"rsage": ("sage", ""), "rgat": ("gat", "--share-weights off"), "hgt": ("hgt", "")}


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("data", type=Path, help="a typed graph in OGB's layout, with labelled papers")
    parser.add_argument("--split", default="heco60")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--peer", action="store_true", help="run PyG too")
    args = parser.parse_args()
    h = Harness(args)
    store = h.work / f"{args.data.name}.store"
    h.ours("gnn-ingest", args.data, store, "--undirected", "--split", args.split, "--force")
    for model in args.models:
        peer_model, alike = MODELS[model]
        for name, flags in {"PyG's settings": f"{PEER_FLAGS} {alike}", "no flags": ""}.items():
            line = [store, "--out", h.work / "run", "--force", "--devices", "cpu", "--model", model, *flags.split()]
            ours = [h.ours("gnn-train", *line, "--seed", seed)["test"]["accuracy"] for seed in range(args.seeds)]
            print(f"{model:6} {name:15} {percent(ours)}", flush=True)
        if args.peer:
            r = h.peer("pyg", "pyg_hetero.py", args.data, peer_model, "--split", args.split, "--seeds", args.seeds)
            print(f"{model:6} {'PyG':15} {percent(r['test_accuracy']['each'])}", flush=True)


if __name__ == "__main__":
    main()
