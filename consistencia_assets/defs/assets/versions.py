"""The data version of our assets, which keeps Dagster from marking them "Unsynced".

Dagster marks an asset so, in amber, when one upstream of it has another version than at its last run. By default each
materialization is a new version, so each load would mark its feed's proof, and each proof would mark `health`. Whether
a result is recent enough is said by its freshness policy.
"""

from collections.abc import Iterable

import dagster as dg

# Dagster assumes this version for an event that names none, so the events that steps log by hand agree with it.
UNCHANGING = dg.DataVersion("INITIAL")


def in_step_with(upstream: Iterable[dg.AssetKey]) -> dict[str, str]:
    """The tags for an event that is logged by hand, which say that it has seen the version of each upstream asset.

    A step's own event gets such tags from Dagster. Without them, any later event upstream would mark the asset.
    """
    tags = {"dagster/code_version": UNCHANGING.value}
    for name in (key.to_user_string() for key in upstream):
        tags |= {f"dagster/input_data_version/{name}": UNCHANGING.value, f"dagster/input_event_pointer/{name}": "NULL"}
    return tags


def version_of_a_copy(*, is_guest: bool) -> dg.DataVersion | None:
    """For a feed's table. In another project it is Dagster's default, since that project's models may follow it."""
    return None if is_guest else UNCHANGING
