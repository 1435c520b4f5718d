"""For `doctor`: makes each kind of request that a run makes of the indices, on a few documents."""

from contextlib import closing
from dataclasses import replace
from itertools import islice

from consistencia_assets.invoices.index.documents import find, window_selection
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.systems.elasticsearch.cluster import CONNECTIONS, Cluster
from consistencia_assets.systems.elasticsearch.dates import EPOCH_YEARS
from consistencia_assets.systems.elasticsearch.paging import read_all

_PAGE_SIZE = 100


def probe(cluster: Cluster, layout: Layout) -> list[str]:
    """Raises wherever a run would. It returns notes on what a run will not check, and on what will make it slow."""
    notes = list(layout.not_checked())
    # `mapped` has each index that a run reads. For an index's field `uuid`, `type` is None if the field is not mapped,
    # and `searched` is None if no query can find an exact value in it.
    for name, one in layout.mapped.items():
        with_small_pages = replace(one, index=replace(one.index, page_size=min(_PAGE_SIZE, one.index.page_size)))
        # List once without a filter by RFC and once with one. "any" is a made-up key, and EPOCH_YEARS is 1990 to 2200.
        for rfcs in ((), ("any",)):
            with closing(read_all(cluster, [window_selection(cluster, with_small_pages, EPOCH_YEARS, rfcs)])) as pages:
                list(islice(pages, CONNECTIONS))  # Read a page for each connection, because a slice may be empty.
        if one.uuid.type and not one.uuid.searched:
            notes.append(f"In {name}, uuid has no keyword to search, so each look-up reads the whole index.")
    searchable = {name: one for name, one in layout.mapped.items() if one.uuid.searched}
    if searchable:
        list(find(cluster, replace(layout, mapped=searchable), ["any"]))
    return notes
