"""Finds the collisions that the index's snapshot already shows, so that they need no second look.

A collision is an invoice between two clients that their index holds under only one of the two RFCs. The other pair is a
suspect in every run, and is no loss. Like a key that matches, it is then judged as the snapshots have it, and a write
during the run is left to the next run. The snapshot lacks only one thing: whether this pair has a document of its own
outside the window. An index that prunes has few documents there, and listing those is faster than the lookup.
"""

from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import UUIDS_OUTSIDE, count_outside, list_uuids_outside
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.ingestion.own_indices import OwnIndices
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# Fewer suspects are looked up sooner than the snapshot is searched for them.
FEWEST_SUSPECTS = 1_000
# The index lists about this many documents in the time that it takes to look up one uuid.
LISTED_PER_LOOKUP = 5


def find_sure_collisions(
    cluster: Cluster,
    work: WorkArea,
    layout: Layout,
    window: Window,
    keys: Query,
    open_gaps: WorkTable,
    index_snapshot: WorkTable,
) -> Query | None:
    """The uuid and RFC of those `keys` that are collisions, and whose uuid has no document outside the window.

    None means that it is faster to look up every key. That is so for a few keys, and always on BigQuery, where each
    further job waits.
    """
    if work.warehouse.is_remote or work.count(keys) < FEWEST_SUSPECTS:
        return None
    query = sql_file(
        "invoices/ingestion/collisions.sql",
        keys=keys,
        open_gaps=open_gaps,
        index_snapshot=index_snapshot,
        own_indices=OwnIndices(layout).of_rfcs_in(keys),
    )
    collisions = work.build("collisions", query)
    if not collisions.row_count:
        return None
    if count_outside(cluster, layout, window) > LISTED_PER_LOOKUP * collisions.row_count:
        return None
    outside = work.load(UUIDS_OUTSIDE, list_uuids_outside(cluster, layout, window))
    template = "SELECT uuid, rfc FROM {{ collisions }} WHERE uuid NOT IN (SELECT uuid FROM {{ outside }})"
    return sql(template, collisions=collisions, outside=outside)
