"""What happens in an office: the data goes wrong or is mended, and then a person launches something in Dagster."""

from contextlib import contextmanager

from consistencia_assets_tests.state import screens
from consistencia_assets_tests.state.office import payment
from consistencia_assets_tests.support.mail import mail
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, row

WRONG_YEAR = {"from_time": "2016-07-01", "to_time": "2016-07-20"}
WINDOW = {"from_time": "2026-07-01", "to_time": "2026-07-20"}
MISTAKES = [
    ("ingestion", WRONG_YEAR),
    ("ingestion", {**WRONG_YEAR, "dry_run": True}),
    ("ingestion", {"from_time": "2062-07-01", "to_time": "2062-07-20"}),
    ("ingestion", {"from_time": "2026-07-01"}),
    ("ingestion", {"rfcs": ["HEALTHY11"]}),
    ("items", {"rfcs": ["HEALTHY11"]}),
    ("items", {}),
    ("payments", WRONG_YEAR),
    ("payments", {"to_time": "tomorrow"}),
    ("ack", {"record_keys": ["no-such-gap"], "reason": "known"}),
    ("reprocess", {"layer": "ingest"}),
]


class Actions:
    """Each public method is one action, which ends with a Dagster run. `rng` makes its choices."""

    def __init__(self, office, rng):
        self._office, self._world, self._rng = office, office.world, rng
        self._launch, self._serial, self._lost = office.launch, iter(range(100, 10_000)), []
        self._pipeline = self._world.start_pipeline()
        self._pipeline.start()

    @classmethod
    def names(cls):
        return [name for name in vars(cls) if not name.startswith("_") and name != "names"]

    def lose_invoices_and_run(self):
        self._lose_invoices()
        assert self._launch("ingestion").success

    def spoil_payments_and_run(self):
        self._spoil_payments()
        assert self._launch("payments").success

    def lose_an_item_and_run(self):
        self._world.hand.create(self._world.settings.items_table, "id STRING, rfc STRING")
        assert self._launch("items", rfcs=["HEALTHY1"]).success

    def mail_a_bad_file_and_load(self):
        rows = self._rng.choice(["a lot", "-1\nsome"])
        self._office.mailbox.deliver(mail({f"waste{next(self._serial)}.csv": f"kilos\n{next(self._serial)}\n{rows}\n"}))
        assert self._launch(self._rng.choice(["load_feeds", "waste"])).success

    def backfill(self):
        layer = self._rng.choice(["ingestion", "payments"])
        self._rng.choice([self._lose_invoices if layer == "ingestion" else self._spoil_payments, self._mend])()
        assert (self._launch(layer, **WINDOW) if self._rng.random() < 0.5 else self._launch(layer, days_ago=2)).success

    def dry_run(self):
        self._spoil_payments()
        with self._changing_nothing():
            assert self._launch(self._rng.choice(["ingestion", "payments", "payments", "waste"]), dry_run=True).success

    def make_a_mistake(self):
        job, config = self._rng.choice(MISTAKES)
        with self._changing_nothing():
            assert not self._launch(job, **config).success

    def fail(self):
        self._world.elk_fault = lambda request, reply: Reply.of({}, 401)
        if self._rng.random() < 0.5:
            assert not self._launch("ingestion").success
        else:
            with self._changing_nothing():
                assert not self._launch("ingestion", dry_run=True).success
        self._world.elk_fault = lambda request, reply: reply

    def acknowledge(self):
        _, told = screens.status(self._office)
        layers = [name for name, layer in told["layers"].items() if layer["open_gaps"] > layer["acknowledged_gaps"]]
        until = self._rng.choice(["", self._office.day()])
        layer = self._rng.choice([*layers, *told["quarantine"]] or ["payments"])
        self._launch("ack", layer=layer, reason="known", until=until)

    def undo(self):
        _, told = screens.status(self._office)
        self._launch(
            "ack", layer=self._rng.choice([one["layer"] for one in told["acknowledged"]] or ["waste"]), undo=True
        )

    def mend_and_verify(self):
        self._mend()
        self._launch("verify")

    def repair(self):
        if self._rng.random() < 0.5:
            self._launch("reprocess", publish=True, canary_wait=0.0)
        else:
            self._launch("reindex", rfcs=["HEALTHY1"], apply=True)

    def press_materialize(self):
        asset = self._rng.choice([screens.SUMMARY, screens.SUMMARY, "ingestion/findings", "raw/waste", screens.HEALTH])
        assert self._office.materialize(asset).success

    def wait(self):
        """Until the hourly run of `health`, a day or two later."""
        self._world.now += self._rng.choice([DAY, 2 * DAY]) + HOUR / 60
        assert self._launch("check_health").success

    def _lose_invoices(self):
        lost = [row(f"u{next(self._serial)}", "HEALTHY1") for _ in range(self._rng.randint(1, 3))]
        self._world.issue(*lost)
        self._world.log(*lost)
        self._lost += lost

    def _spoil_payments(self):
        kept = self._rng.sample(self._office.payments, self._rng.randint(7, 9))
        extra = self._rng.choice([[], [], [payment(None)], [{**payment(99), "paid_at": NOW - 9 * DAY}]])
        self._office.fill("b", [{**kept[0], "amount": 11}, *kept[1:], *extra])

    def _mend(self):
        self._office.fill("b", self._office.payments)
        self._world.index(*self._lost)

    @contextmanager
    def _changing_nothing(self):
        def state():
            return screens.status(self._office), screens.red_assets(self._office)

        before = state()
        yield
        assert state() == before
