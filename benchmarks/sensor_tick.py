"""Ticks each sensor without a cursor, so that it asks the warehouse if it ever does, and then with the one it left."""

import time

import dagster as dg

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.definitions import defs
from consistencia_assets.defs.commands.instance import open_instance


def tick(sensor, instance, cursor=None):
    with dg.build_sensor_context(instance, cursor, resources=defs.resources) as context:
        started = time.perf_counter()
        result = sensor.evaluate_tick(context)
        said = result.skip_message or f"{len(result.run_requests)} runs requested."
        return f"{time.perf_counter() - started:.2f} s ({said})", result.cursor


if __name__ == "__main__":
    with open_instance(load(Settings)) as instance:
        for sensor in defs.sensors:
            first, cursor = tick(sensor, instance)
            print(f"{sensor.name} {first}, then {tick(sensor, instance, cursor)[0]}", end="; ")
    print()
