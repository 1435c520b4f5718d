"""A feed in a test's world, without Dagster."""

import uuid
from contextlib import closing

import yaml

from consistencia_assets.core.run import Request
from consistencia_assets.project.feeds import FeedSpec, feed_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.verify import look_up_open_gaps
from consistencia_assets.tracking.runs.history import recorded
from consistencia_assets.warehouse.choice import open_warehouse

ORDERS = "source: {connection: SHOP_URL, table: public.orders}, key: id"
MERMA = """
    source: {connection: MAIL_URL, from: [tiendas@example.com], attachment: "merma*"},
    columns: {fecha: date, sku: text, cantidad: decimal}
"""


def some(counts):
    return {name: count for name, count in counts.items() if count}


def once_after_a_write(monkeypatch, world, action):
    """Runs the action right after the next transaction of any feed."""
    warehouse = type(world.systems().warehouse)
    plain = warehouse.write

    def followed(self, write):
        plain(self, write)
        monkeypatch.setattr(warehouse, "write", plain)
        action()

    monkeypatch.setattr(warehouse, "write", followed)


def once_after_a_read(monkeypatch, feed, action):
    """Runs the action right after the next complete read of a table feed's source. A run's first read is its load's."""
    source = type(feed.feed.copy.source)
    plain = source.batches

    def followed(*arguments, **options):
        monkeypatch.setattr(source, "batches", plain)
        yield from plain(*arguments, **options)
        action()

    monkeypatch.setattr(source, "batches", followed)


class Fed:
    """`declared` is the feed's keys in consistencia.yaml, but for `target`."""

    def __init__(self, world, declared=ORDERS, name="orders", table=None):
        self.world, self.said = world, []
        self.dataset = f"{world.settings.report_dataset}_raw"
        self.target = f"{self.dataset}.{table or name}"
        if world.settings.gcp_project_id:
            world.hand.datasets.add(self.dataset)
        spec = FeedSpec.model_validate(yaml.safe_load(f"{{{declared}, target: {self.target}}}"))
        self.feed = feed_of(name, spec, "UTC", world.settings, folder=world.folder)

    def systems(self):
        settings = self.world.settings
        systems = Systems(settings, open_warehouse(settings, self.feed.beside), announce=self.said.append)
        return self.world.enter_context(closing(systems))

    def load(self):
        with closing(self.systems()) as systems:
            return self.feed.load(systems)

    def run(self, *, accept_deletions=False, accept_source=False, **request):
        feed = self.feed.accepting(deletions=accept_deletions, source=accept_source)
        with closing(self.systems()) as systems:
            reading = feed.open_run(str(uuid.uuid4()), Request(**request), systems.settings)
            return life_cycle.run_layer(feed, systems, reading)

    def prove(self, **options):
        """What was mended, by a run that must end with the copy proved."""
        outcome = self.run(**options)
        assert (some(outcome.findings.counts.kinds), outcome.findings.sample) == ({}, [])
        assert not outcome.needs_attention
        return some(outcome.findings.mended)

    def news(self):
        """What there is to alert about since this was last called on the world, each as one text."""
        notices = [one for record in recorded(self.world.systems()) for one in record.details.notices]
        told, self.world.notices_told = getattr(self.world, "notices_told", 0), len(notices)
        return [" ".join([f"{one.headline}.", *one.details]) for one in notices[told:]]

    def verify(self):
        look_up_open_gaps(self.systems(), self.feed)

    def execute(self, googlesql):
        return self.world.hand.execute(googlesql.replace("TARGET", self.target))

    def rows(self, columns="*", where="TRUE"):
        """As tuples, in order."""
        rows = self.execute(f"SELECT {columns} FROM TARGET WHERE {where} ORDER BY 1")
        return [tuple(value for name, value in row.items() if name != "_key_bucket") for row in rows]

    def live(self, columns):
        return self.rows(columns, "_deleted_at IS NULL")

    def types(self):
        found = self.world.systems().warehouse.columns(self.feed.copy.target)
        return found and {column.native_name: column.type for column in found if column.name != "_key_bucket"}
