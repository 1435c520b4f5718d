"""Counts gaps by group and over time. `gaps` is a frame with a row for each gap, as in `Investigation.gaps`."""

from datetime import datetime

import pandas as pd

from consistencia_assets.tracking.investigation.tally import KIND_NAMES
from consistencia_assets.warehouse.interface import Row


def count_by_group(gaps: pd.DataFrame) -> list[Row]:
    """A row for each layer and RFC, with a count for each kind that any gap has. The most gaps come first."""
    sizes = gaps.groupby(["layer", "rfc", "tipo"]).size().unstack(fill_value=0)
    sizes = sizes.loc[sizes.sum(axis="columns").sort_values(ascending=False, kind="stable").index]
    kinds = [kind for kind in KIND_NAMES if kind in sizes]
    return list(sizes[kinds].reset_index().rename(columns={**KIND_NAMES, "rfc": "RFC"}).to_dict("records"))


def written_at(gaps: pd.DataFrame) -> pd.Series:
    """When the pipeline handled each gap's record: when it reached the log or, if it never did, when it was created.

    The time is missing in a layer that stores neither. It is also missing for a duplicate, because the pipeline did not
    lose that record, and the copy does not say when it was duplicated.
    """
    return gaps["load_dts"].fillna(gaps["createdat"]).mask(gaps["tipo"] == "duplicado")


def count_by_day(moments: pd.Series, timezone: str) -> dict[str, int]:
    """How many of the times fall on each local day."""
    sizes = _as_local(moments, timezone).dt.floor("D").value_counts()
    return {f"{day:%Y-%m-%d}": int(size) for day, size in sizes.items()}


def count_by_hour(moments: pd.Series, timezone: str) -> dict[datetime, int]:
    """How many of the times fall in each local hour, by its start. The earliest hour comes first."""
    # Some zones are not a whole number of hours from UTC, so the minutes to take off are the local ones.
    local = _as_local(moments, timezone)
    sizes = (moments.dropna() - (local - local.dt.floor("h"))).value_counts().sort_index()
    return {start.to_pydatetime(): int(size) for start, size in sizes.items()}


def _as_local(moments: pd.Series, timezone: str) -> pd.Series:
    return moments.dropna().dt.tz_convert(timezone).dt.tz_localize(None)
