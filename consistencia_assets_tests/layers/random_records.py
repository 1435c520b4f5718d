"""Random records drawn from few keys and from times at the edges, so that they collide in every way."""

from hypothesis import strategies as st

from consistencia_assets_tests.support.world import DAY, HOUR, ISSUED, NOW, SECOND, WINDOW_END, WINDOW_LOWER, row

MILLISECOND = SECOND / 1000


def spellings(*keys):
    return [spelt for key in keys for spelt in (key, key.upper(), key, f" {key}\t")]


def made_of(rng, uuids, lower=WINDOW_LOWER, end=WINDOW_END):
    """Its edges include those of the week that a first run goes back, for a run three hours after `end`."""
    a_week_ago = end + (NOW - WINDOW_END) - 7 * DAY
    issued = [lower - MILLISECOND, lower, NOW - 90 * DAY, ISSUED, ISSUED, ISSUED, end - MILLISECOND, end, None]
    loaded = [ISSUED, ISSUED + HOUR, NOW - DAY - SECOND, NOW - DAY, NOW - 3 * HOUR - SECOND, NOW - 3 * HOUR, None]
    issued += [NOW - 300 * DAY, NOW - 500 * DAY, NOW + 30 * DAY]
    loaded += [a_week_ago - SECOND, a_week_ago]
    return row(
        rng.choice([*spellings(*(f"u{n}" for n in range(uuids))), None, " "]),
        rng.choice([*spellings("a", "b", "ñ&"), None]),
        issuedat=rng.choice(issued),
        updatedat=rng.choice([ISSUED, ISSUED + 900 * MILLISECOND, ISSUED + SECOND, ISSUED + DAY, None]),
        load_dts=rng.choice(loaded),
    )


# Whole worlds from a seed: one run of the product then checks some hundred records.
seeds = st.integers(0, 2**32)
