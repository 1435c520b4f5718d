"""Counts gaps by group and over time. `gaps` is a frame with a row for each gap, as in `Investigation.gaps`."""

import pandas as pd

from consistencia_assets.warehouse.interface import Row

# For each kind of gap, the heading of its count, in the order of the columns.
_HEADINGS = {"faltante": "faltantes", "diferente": "diferentes", "duplicado": "duplicados", "excedente": "excedentes"}


def count_by_group(gaps: pd.DataFrame) -> list[Row]:
    """A row for each layer and group, with a count for each kind that any gap has. The most gaps come first."""
    sizes = gaps.groupby(["layer", "rfc", "tipo"]).size().unstack(fill_value=0)
    sizes = sizes.loc[sizes.sum(axis="columns").sort_values(ascending=False, kind="stable").index]
    kinds = [kind for kind in _HEADINGS if kind in sizes]
    return list(sizes[kinds].rename(columns=_HEADINGS).reset_index().to_dict("records"))


def written_at(gaps: pd.DataFrame) -> pd.Series:
    """When the pipeline handled each gap's record: when it reached the log or, if it never did, when it was created.

    The time is missing in a layer that stores neither. It is also missing for a duplicate, because the pipeline did not
    lose that record, and the copy does not say when it was duplicated.
    """
    return gaps["load_dts"].fillna(gaps["createdat"]).mask(gaps["tipo"] == "duplicado")


def count_by_day(moments: pd.Series, timezone: str) -> dict[str, int]:
    """How many of the times fall on each local day, the earliest day first."""
    return _count_by_period(moments, timezone, "D", "%Y-%m-%d")


def count_by_hour(moments: pd.Series, timezone: str) -> dict[str, int]:
    """How many of the times fall in each local hour, the earliest hour first."""
    return _count_by_period(moments, timezone, "h", "%Y-%m-%d %H:00")


def _count_by_period(moments: pd.Series, timezone: str, pandas_unit: str, label_format: str) -> dict[str, int]:
    local = moments.dropna().dt.tz_convert(timezone).dt.tz_localize(None)
    sizes = local.dt.floor(pandas_unit).value_counts().sort_index()
    return {start.strftime(label_format): int(size) for start, size in sizes.items()}
