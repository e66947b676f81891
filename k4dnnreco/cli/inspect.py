# SPDX-License-Identifier: Apache-2.0
"""k4dnnreco inspect FILE"""

from k4dnnreco.chain import Chain
from k4dnnreco.edm.ragged import lengths
from k4dnnreco.errors import RecoError
from k4dnnreco.hosts.flags import Parser, add_detector_flag
from k4dnnreco.hosts.standalone import reco_plan
from k4dnnreco.io.source import Source

SAMPLE_EVENTS = 100


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="k4dnnreco inspect",
        description="Show what a file holds, its detector, and what reco.py would run.",
        add_help=True,
    )
    parser.add_argument("file", help="a path or URL")
    add_detector_flag(parser)
    flags = parser.parse_args(argv)
    plan = reco_plan(flags.file, flags.detector)
    source = plan.require_input()
    lines = [
        f"File      {source.location}",
        f"Format    {source.format}",
        f"Events    {source.n_events}",
        "",
        *_collection_table(source),
        "",
    ]
    try:
        chain = Chain(plan.algorithms, plan.survey.context(), source.schema, skip=True)
        lines += plan.describe(chain)
    except RecoError as error:
        lines += [plan.detector_line, f"reco.py would stop: {error}"]
    print(*lines, sep="\n")


def _collection_table(source: Source) -> list[str]:
    batch = source.read(0, min(source.n_events, SAMPLE_EVENTS))
    rows = [("Collection", "Per event", "Type")]
    for name in sorted(source.types, key=str.lower):
        collection = batch.collections[name]
        mean = lengths(collection.offsets).sum() / max(batch.n_events, 1)
        rows.append((name, f"{mean:.1f}", source.types[name] + " (subset)" * collection.is_subset))
    width = max(len(name) for name, _, _ in rows)
    table = [f"{name:{width}}  {size:>9}  {type_}" for name, size, type_ in rows]
    if batch.n_events < source.n_events:
        table.append(f"Sizes are means over the first {batch.n_events} events.")
    return table
