# SPDX-License-Identifier: Apache-2.0
"""Adding the categories that k4run does not write, such as `runs`, to its output."""

from k4dnnreco.errors import RecoError
from k4dnnreco.io.metadata import read_bookkeeping
from k4dnnreco.io.podio import PodioSource
from k4dnnreco.io.rootfile import NTuple, RootFile
from k4dnnreco.io.staging import Staging
from k4dnnreco.io.writing import bookkeeping
from k4dnnreco.io.writing.orders import Orders, TableOrder, carry_out, declarations, local_copy
from k4dnnreco.io.writing.stored_schema import stored_schema

BOOK = "podio_metadata"


def first_lost_entries(file: RootFile, is_first: bool) -> dict[str, int]:
    """The categories of an input that k4run loses, from which entry on. It keeps one `metadata`."""
    starts = {name: int(name == "metadata" and is_first) for name in file.table_names}
    return {
        name: start
        for name, start in starts.items()
        if name not in ("events", BOOK) and start < file.table(name).n_entries
    }


def carry_categories(inputs: list[str], staging: Staging) -> None:
    """Each category gets the entries of the inputs, after any that k4run has written itself."""
    output = RootFile(str(staging.file))
    if BOOK not in output.table_names:
        raise RecoError(
            f"cannot write {staging.output}: k4run did not finish it. Is the disk full?"
        )
    is_rntuple = isinstance(output.table(BOOK), NTuple)
    tables: dict[str, TableOrder] = {}
    records = {}
    types: list[str] = []
    for number, location in enumerate(inputs):
        file = RootFile(location)
        for name, start in first_lost_entries(file, number == 0).items():
            table = file.table(name)
            order = tables.setdefault(name, TableOrder(name, 0))
            if not order.copied and name in output.table_names:
                order.append(output.location, 0, output.table(name).n_entries)
            elif not order.copied and (book := read_bookkeeping(file, name)).types_branch:
                records[name] = book.records.values()
            order.append(local_copy(location, staging.folder), start, table.n_entries)
            types += table.types.values() if is_rntuple else ()
        file.close()
    if not tables:
        return

    added = [
        bookkeeping.records_branch(f"{name}___CollectionTypeInfo", bookkeeping.RECORDS, its)
        for name, its in records.items()
    ]
    if is_rntuple:
        added.append(bookkeeping.categories_branch(output.table(BOOK), records))
    tables[BOOK] = TableOrder(BOOK, 1, [(output.location, 0, 1)])
    tables[BOOK].replace(added)
    types.append(bookkeeping.RECORDS)
    structs = stored_schema(PodioSource(RootFile(inputs[0]))).structs
    orders = Orders(is_rntuple, declarations(types, structs), list(tables.values()), update=True)
    carry_out(orders, staging)
