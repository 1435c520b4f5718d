"""A project with every kind of layer, and what a person can launch in its Dagster UI."""

import dagster as dg

from consistencia_assets_tests.layers.test_items import plant
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.world import DAY, HOUR, NOW

DECLARED = """
    layers: {ingestion: {}, items: {}}
    comparisons:
      payments: {source: {table: shop.a}, target: {table: shop.b}, key: id, window: {column: paid_at, days: 30}}
    feeds:
      waste:
        source: {connection: MAIL_URL, from: '*@example.com', attachment: 'waste*'}
        target: raw.waste
        columns: {kilos: integer}
        checks: {positive: kilos > 0}
        every: 1h
"""
PAYMENT_COLUMNS = "id INT64, amount INT64, paid_at TIMESTAMP"
# The step that takes the config of each job that has one.
FIRST_STEPS = {
    "ingestion": "ingestion__log_snapshot",
    "items": "items__items_snapshot",
    "payments": "consistencia__payments",
    "waste": "consistencia__waste",
    **{job: f"{job}_gaps" for job in ("ack", "verify", "reprocess", "reindex")},
}


def payment(number, amount=10):
    return {"id": number, "amount": amount, "paid_at": NOW - 10 * DAY}


class Office:
    """Everything starts healthy, and nothing has run."""

    def __init__(self, world):
        self.world = world.with_healthy_invoices().serve()
        world.now += 5 * HOUR
        world.declare(DECLARED)
        plant(world, [("HEALTHY1", "item")], [("HEALTHY1", "item")])
        self.payments = [payment(number) for number in range(1, 11)]
        self.fill("a", self.payments)
        self.fill("b", self.payments)
        self.mailbox = connect(world, world.enter_context(start_gmail()))
        self.mailbox.deliver(mail({"waste.csv": "kilos\n1\n"}))
        self.instance, self._definitions = world.instance(), {}

    def fill(self, side, rows):
        # The UI's own process may have the file open.
        with self.world.warehouse_lock():
            self.world.hand.create(f"shop.{side}", PAYMENT_COLUMNS)
            self.world.hand.insert(f"shop.{side}", rows)

    @property
    def definitions(self):
        """They have the settings, and so are built again when those change."""
        settings = repr((self.world.now, self.world.given))
        if settings not in self._definitions:
            self._definitions[settings] = self.world.definitions(unattended=False)
        return self._definitions[settings]

    def day(self, days_ago=0):
        return (self.world.now.date() - days_ago * DAY).isoformat()

    def launch(self, job, days_ago=0, **config):
        """As the launchpad does: with every step of the job, and a partition if it has any."""
        run_config = {"ops": {FIRST_STEPS[job]: {"config": config}}} if config else None
        definition = self.definitions.resolve_job_def(job)
        partition = self.day(days_ago) if definition.partitions_def else None
        return definition.execute_in_process(run_config, self.instance, partition_key=partition, raise_on_error=False)

    def materialize(self, key, days_ago=0):
        """As the button on the asset's own page does: with the other assets of its step, if they cannot be left out."""
        node = self.definitions.resolve_asset_graph().get(dg.AssetKey(key.split("/")))
        return self.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=self.instance,
            asset_selection=list(node.execution_set_asset_keys),
            partition_key=self.day(days_ago) if node.partitions_def else None,
            raise_on_error=False,
        )

    def status(self, *arguments):
        return self.world.cli("status", *arguments, MAIL_URL=self.mailbox.url)
