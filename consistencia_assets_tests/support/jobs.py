"""Counts the BigQuery jobs of a run, and the longest chain of them in which each waits for the one before."""

import threading

from consistencia_assets.warehouse.bigquery_jobs import Jobs
from consistencia_assets.warehouse.work import WorkArea


class JobCounter:
    """By the program's structure, so that no timing decides the count."""

    def __init__(self, monkeypatch):
        self.all, self._thread = [], threading.local()
        wait, together = Jobs.wait, WorkArea.together

        def counting(jobs, job):
            self.all.append(job.labels["step"])
            self._thread.chain = (*self.chain, job.labels["step"])
            return wait(jobs, job)

        def branching(work, *calls):
            before, chains = self.chain, []

            def branch(call):
                self._thread.chain = before
                result = call()
                chains.append(self.chain)
                return result

            results = together(work, *(lambda call=call: branch(call) for call in calls))
            self._thread.chain = max(chains, key=len)
            return results

        monkeypatch.setattr(Jobs, "wait", counting)
        monkeypatch.setattr(WorkArea, "together", branching)

    @property
    def chain(self):
        return getattr(self._thread, "chain", ())
