"""Time the model of pyg_sage.py on gnnstream's NeighborLoader."""

import itertools
from collections.abc import Iterator

import sage_common as common
import torch
from pyg_sage import MODELS
from torch import Tensor

import gnnstream


def main() -> None:
    parser = common.make_parser(__doc__)
    parser.add_argument("--model", choices=MODELS, default="bipartite")
    parser.add_argument("--store", required=True)
    parser.add_argument("--memory", help="the loader's budget")
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    model = MODELS[args.model](common.layer_sizes(args.graph), common.make_activation(args))
    loader = gnnstream.NeighborLoader(
        args.store, common.FANOUTS, "train", batch_size=common.BATCH_SIZE, shuffle=True, memory=args.memory
    )

    def batches(_seeds: Tensor) -> Iterator[common.Batch]:
        for sample in loader:
            nodes = list(itertools.accumulate(sample.num_sampled_nodes))
            yield common.Batch(sample.n_id[: nodes[0]], sample.x, sample, nodes, sample.num_edges)

    report = {"plan": loader.summary["plan"], "open_seconds": round(loader.summary["wall_seconds"], 2)}
    common.measure(args, report, model, batches, lambda gathered: gathered)


if __name__ == "__main__":
    main()
