"""`consistencia ack`, without Dagster or the command line."""

from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge


def ack(world, *keys, layer=None, groups=(), **options):
    """Returns the rows that it stored. A key is its `record_key`. With only a layer, it covers all that is open now."""
    project = world.project
    request = Acknowledgement(keys, groups, layer and project.named(layer), "known", "ops", **options)
    return acknowledge(world.systems(), project, request)
