"""The one retry policy of all connectors."""

import stamina

from consistencia_assets.core.errors import is_transient

# stamina would print each retry, with the call's arguments, on standard output.
stamina.instrumentation.set_on_retry_hooks([])

# Six tries over about 10 seconds, with jitter. A time-out gets two, so that a dead system is reported
# in about a minute.
retry_transient = stamina.retry(on=is_transient, attempts=6, timeout=35, wait_initial=0.3, wait_max=5, wait_jitter=0.5)
