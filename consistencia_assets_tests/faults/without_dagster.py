"""Stands in for the launcher of Dagster's jobs, which takes two thirds of a small run.

It takes the same locks, runs the same functions and sends the same alerts. The command around it is the real one.
"""

import uuid
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import timedelta
from unittest.mock import patch

from consistencia_assets.cli import launching
from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.run import Request
from consistencia_assets.defs.assets.feed_assets import FeedRun
from consistencia_assets.defs.assets.spot_checks import run_and_record
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.project.acknowledge import acknowledge
from consistencia_assets.tracking.alerts.sending import Occasion, send_alerts
from consistencia_assets.tracking.layers.verify import verify
from consistencia_assets.tracking.repair.repair import Repair


def without_dagster():
    return patch.multiple(launching, Launcher=_Launcher, open_instance=nullcontext)


class _Launcher:
    def __init__(self, instance, setup):
        self._setup, self._id = setup, str(uuid.uuid4())

    def run_layer(self, layer, config, day=None):
        return self._run(layer, config.request(None))

    def run_feeds(self, feeds, config, *, as_a_cycle=False):
        return {feed.name: self._prove(feed, Request()) for feed in feeds}

    def run_job(self, job, config, tell, unstored=()):
        project = self._setup.project
        with self._session(project.layers) as session:
            if job == "ack":
                tell(acknowledge(session.systems, project, config.request(project)))
            elif job == "verify":
                tell(verify(session.systems, project.layers))
            else:
                tell(
                    Repair(session.systems, project.layers).send(
                        config.choice(project), timedelta(seconds=config.canary_wait)
                    )
                )

    def _prove(self, feed, request):
        outcome = self._run(feed, request)
        return FeedRun(feed, outcome.findings.loaded, {}, outcome)

    def _run(self, layer, request):
        with self._session([layer]) as session:
            session.lock([layer.name])
            outcome = run_and_record(layer, session, layer.open_run(self._id, request, session.settings))
            # No promise is about the views.
            session.views_are_due = False
            return outcome

    @contextmanager
    def _session(self, layers):
        with closing(self._setup.connect(self._setup.settings)) as systems:
            try:
                with Session(systems, self._setup) as session:
                    yield session
            finally:
                with suppress(ConsistenciaError, OSError):
                    send_alerts(
                        systems,
                        Occasion(layers, run_id=self._id, in_use=self._setup.project.layers),
                        {},
                        timedelta(minutes=5),
                    )
