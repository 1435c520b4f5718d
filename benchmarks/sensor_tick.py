"""Ticks each sensor once without a cursor, so that it asks the warehouse if it ever does."""

import time

import dagster as dg

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.definitions import defs
from consistencia_assets.defs.instance import open_instance

if __name__ == "__main__":
    with open_instance(load(Settings)) as instance:
        for sensor in defs.sensors:
            with dg.build_sensor_context(instance, resources=defs.resources) as context:
                started = time.perf_counter()
                sensor.evaluate_tick(context)
                print(f"{sensor.name} {time.perf_counter() - started:.2f} s", end="; ")
    print()
