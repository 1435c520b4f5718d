"""The data version of our assets, which keeps Dagster from marking them "Unsynced".

Dagster marks an asset so, in amber, when one upstream of it has another version than at its last run. By default each
materialization is a new version, so each load would mark its feed's proof, and each proof would mark `health`. Whether
a result is recent enough is said by its freshness policy.
"""

import dagster as dg

from consistencia_assets.defs.resources.session import Setup

# Dagster assumes this version for an event that names none, so the events that steps log by hand agree with it.
UNCHANGING = dg.DataVersion("INITIAL")


def version_of_a_copy(setup: Setup) -> dg.DataVersion | None:
    """For a feed's table. In another project it is Dagster's default, since that project's models may follow it."""
    return None if setup.prefix else UNCHANGING
