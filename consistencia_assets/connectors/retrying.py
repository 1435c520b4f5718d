"""The one retry policy of all connectors."""

import stamina

from consistencia_assets.core.errors import is_passing

# stamina would print each retry, with the call's arguments, on standard output.
stamina.instrumentation.set_on_retry_hooks([])

# Six tries over about 12 seconds, with jitter. Slow failures get fewer, so that a dead system is
# reported within a minute.
retry_passing = stamina.retry(
    on=is_passing, attempts=6, timeout=25, wait_initial=0.3, wait_max=5, wait_jitter=0.5
)
