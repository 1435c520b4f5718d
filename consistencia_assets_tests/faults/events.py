"""What happens to the data whatever the fault: it is written, lost, mended and deleted."""

from decimal import Decimal
from itertools import count

from consistencia_assets_tests.faults.mail import SHOPS
from consistencia_assets_tests.faults.oracle import COMPARED, DAY, HOUR, MAILED, RFCS, VALUES, differing

# The only client that is ever acknowledged as a whole.
LEAVING = RFCS[1]


class Events:
    def __init__(self, world, random):
        self.world, self.random, self._numbers = world, random, count()

    def begin(self):
        data, written = self.world.real, self.world.true_now - 3 * DAY
        # Some have left the window and the index's retention, and others do so within a few days.
        issued = [written - days * DAY for days in (77, 81, 83, 85, *range(70), *range(100, 400, 10))]
        self.world.deliver(*(one for moment in issued for one in self._issue(moment, written)), written=written)
        for rfc in RFCS * 6:
            item = self.invoice(rfc=rfc)
            data.syntage_items[item["id"]] = data.items[item["id"]] = item
        for truths, copies in map(data.sides, COMPARED):
            copies += [self._add(truths, written - days * DAY) for days in range(60)]
        # Enough for the guard on deletions.
        for _ in range(150):
            self._add(data.orders, written)
        for mailroom in self.world.mailrooms.values():
            self.mail_a_sheet(mailroom)

    def a_day_passes(self):
        """Every copy gets these."""
        world, data = self.world, self.world.real
        for hours in (20, 1):
            written = self.ago(hours * HOUR)
            issued = self._issue(written - self.random.choice([0, 30, 87, 200]) * DAY, written)
            world.deliver(*issued, *(self.update(written) if hours > 1 else ()), written=written)
        for truths, copies in map(data.sides, COMPARED):
            copies.append(self._add(truths))
        self._add(data.orders)
        order = self.random.choice(list(data.orders.values()))
        data.orders[order["id"]] = {**self.spoilt(order), "updated_at": world.true_now}

    def lose(self, layer, losses=1):
        """Each is a new gap at the next run, which nothing explains."""
        world, data = self.world, self.world.real
        if layer == "ingestion":
            world.elk.change(delete=self.healthy(losses))
        for _ in range(losses):
            if layer in ("source", "items"):
                invoice = self.invoice(rfc=self.random.choice([rfc for rfc in RFCS if rfc != LEAVING]))
                (data.syntage if layer == "source" else data.syntage_items)[invoice["id"]] = invoice
            elif layer == "transform":
                del data.model[self.healthy(1)[0]["id"]]
            elif layer in COMPARED:
                self._add(data.sides(layer)[0], world.true_now - 2 * HOUR)
            elif layer == "orders":  # It commits late, behind the cursor.
                self._add(data.orders, world.true_now - 40 * DAY)
            elif layer in MAILED:
                self.mail_a_sheet(world.mailrooms[layer])

    def damage(self, layer):
        """A loss, a wrong value or an anomaly, or the truth of one goes."""
        kind = "a_comparison" if layer in COMPARED else "mail" if layer in MAILED else layer
        self.random.choice([lambda: self.lose(layer), *getattr(self, f"_damages_of_{kind}")(self.world.real, layer)])()

    def mend(self, layer, share=1.0):
        world, data = self.world, self.world.real

        def some(truths, copies):
            wrong = [row for name, row in truths.items() if name not in copies or differing(row, copies[name])]
            return [row for row in wrong if self.random.random() < share]

        if layer == "ingestion":
            logged = data.latest_rows()
            strays = [one for one in data.documents if one["place"][1] != one["uuid"] or one["id"] not in logged]
            documents = {one["id"]: one for one in data.documents if one not in strays}
            world.elk.change(put=some(logged, documents), delete=strays)
        elif layer == "source":
            world.deliver(*some(data.syntage, data.latest_rows()))
        elif layer == "transform":
            data.model |= {row["id"]: row for row in some(data.latest_rows(), data.model)}
        elif layer == "items":
            data.items |= {item["id"]: item for item in some(data.syntage_items, data.items)}
        elif layer in COMPARED:
            truths, copies = data.sides(layer)
            ids = {*truths, *(row["id"] for row in copies)}
            left = {name for name in sorted(ids) if self.random.random() >= share}
            copies[:] = [row for row in copies if row["id"] in left]
            copies += [row for name, row in truths.items() if name not in left]
        elif layer in MAILED:
            for sheet in world.mailrooms[layer].sheets:
                if None in sheet.versions[-1].amounts.values() and self.random.random() < share:
                    self.fill_the_bad_row(world.mailrooms[layer], sheet)

    def ago(self, duration):
        """The time for a write that long ago, or just after the latest command if that was later."""
        return max(self.world.true_now - duration, min(self.world.true_now, self.world.last_looked_at + HOUR / 60))

    def healthy(self, size, rfcs=RFCS, days=(2, 88)):
        """Settled invoices of one party that every system has right. By default they are well inside the window."""
        data, now = self.world.real, self.world.true_now
        uuids = [row["uuid"] for row in (*data.syntage.values(), *data.documents)]
        documents = {one["id"]: one for one in data.documents}

        def is_healthy(row):
            copies = [side.get(row["id"]) for side in (data.syntage, documents, data.model)]
            return (
                row["rfc"] in set(rfcs) - {LEAVING}
                and uuids.count(row["uuid"]) == 2
                and all(copy and copy["updatedat"] == row["updatedat"] and not differing(row, copy) for copy in copies)
                and now - days[1] * DAY < row["issuedat"] < now - days[0] * DAY
                and row["load_dts"] < now - 2 * DAY
            )

        return self.random.sample(list(filter(is_healthy, data.latest_rows().values())), size)

    def invoice(self, issued=None, written=None, rfc=None, uuid=None):
        """Or a line item. No system has it yet."""
        now, rfc = self.world.true_now, rfc or self.random.choice(RFCS)
        uuid, written = uuid or f"u{next(self._numbers)}", written or now - 2 * DAY
        times = {"issuedat": issued or now - 9 * DAY, "createdat": written, "updatedat": written}
        return {
            "uuid": uuid,
            "id": f"{uuid}-{rfc[-1]}",
            "rfc": rfc,
            **times,
            **self._values(),
        }

    def row(self, updated=None):
        """A payment or an order. No system has it yet."""
        times = dict.fromkeys(("inserted", "created_at", "updated_at"), updated or self.world.true_now)
        return {"id": str(next(self._numbers)), **self._values(), **times, "channel": "web"}

    def right_rows(self, layer, size):
        """Rows of a table's source that its copy has once, and right."""
        truths, copies = self.world.real.sides(layer)
        once = [row for row in truths.values() if [one["id"] for one in copies].count(row["id"]) == 1]
        return self.random.sample([row for row in once if layer == "orders" or row in copies], size)

    def mail_a_sheet(self, mailroom, bad_rows=0):
        amounts = {sku: self.random.randrange(1, 100) for sku in "abc"} | dict.fromkeys("c"[:bad_rows])
        return mailroom.new_sheet(self.random.choice(SHOPS), amounts)

    def correct(self, mailroom, sheet):
        amounts = sheet.versions[-1].amounts
        mailroom.revise(sheet, {**amounts, "a": amounts["a"] + 100})

    def fill_the_bad_row(self, mailroom, sheet):
        mailroom.revise(sheet, {sku: amount or 5 for sku, amount in sheet.versions[-1].amounts.items()})

    def spoilt(self, row):
        column = self.random.choice(VALUES)
        return {**row, column: (row[column] or 0) + Decimal("0.01") if column == "total" else f"{row[column]}X"}

    def _values(self):
        return {"status": "VIGENTE", "total": Decimal(self.random.randrange(100, 10**6)) / 100, "currency": "MXN"}

    def _add(self, table, updated=None):
        row = self.row(updated)
        table[row["id"]] = row
        return row

    def _issue(self, issued, written):
        """Syntage gets an invoice, for one party or for two."""
        uuid, values = f"u{next(self._numbers)}", self._values()
        parties = self.random.sample(RFCS, self.random.choice([1] * 7 + [2]))
        invoices = [self.invoice(issued, written, rfc, uuid) | values for rfc in parties]
        self.world.real.syntage |= {invoice["id"]: invoice for invoice in invoices}
        return invoices

    def update(self, written, one=None):
        """Syntage changes an invoice of any age, for each of its parties."""
        syntage = self.world.real.syntage
        one = one or self.random.choice([invoice for invoice in syntage.values() if invoice["updatedat"] < written])
        values = {name: value for name, value in self.spoilt(one).items() if name in VALUES}
        changed = [
            {**party, **values, "updatedat": written} for party in syntage.values() if party["uuid"] == one["uuid"]
        ]
        syntage |= {invoice["id"]: invoice for invoice in changed}
        return changed

    def _any(self, rows):
        return self.random.choice(list(rows.values()) if isinstance(rows, dict) else rows)

    def _forget(self, truths, copies):
        """An id that the copy lacks is deleted from every source."""
        data = self.world.real
        if lost := sorted(truths.keys() - set(copies)):
            name = self.random.choice(lost)
            data.log = [row for row in data.log if row["id"] != name]
            for table in (data.syntage, data.model, data.syntage_items, data.payments, data.reports):
                table.pop(name, None)

    def _damages_of_ingestion(self, data, layer):
        world, written = self.world, self.ago(7 * HOUR)

        def not_indexed_yet():
            world.deliver(*self._issue(written - DAY, world.true_now), lost_in=layer)

        oldest = sorted(data.documents, key=lambda one: one["issuedat"])
        return [
            lambda: world.elk.change(put=[self.spoilt(self._any(data.documents))]),
            lambda: world.elk.change(delete=[next(one for one in oldest if one["issuedat"] > written - 90 * DAY)]),
            lambda: world.elk.change(put=[self.invoice()]),
            lambda: world.deliver(*self.update(written), written=written, lost_in=layer),
            not_indexed_yet,
            lambda: self._forget(data.latest_rows(), [one["id"] for one in data.documents]),
        ]

    def _damages_of_source(self, data, layer):
        now = self.world.true_now
        return [
            lambda: self.update(self.ago(7 * HOUR)),
            lambda: self._issue(now - DAY, self.ago(HOUR)),
            lambda: self._issue(now - 300 * DAY, self.ago(7 * HOUR)),
            lambda: data.syntage.pop(self._any(data.syntage)["id"]),
            lambda: self._forget(data.syntage, data.latest_rows()),
        ]

    def _damages_of_transform(self, data, layer):
        written = self.ago(25 * HOUR)
        return [
            lambda: self.world.deliver(*self.update(written), written=written, lost_in=layer),
            lambda: data.model.update({(row := self.spoilt(self._any(data.model)))["id"]: row}),
            lambda: data.model.update({(row := self.invoice())["id"]: row}),
            lambda: data.model.pop(min(data.model.values(), key=lambda row: row["issuedat"])["id"]),
            lambda: self._forget(data.latest_rows(), data.model),
        ]

    def _damages_of_items(self, data, layer):
        return [
            lambda: data.syntage_items.update({(row := self.invoice(written=self.world.true_now))["id"]: row}),
            lambda: data.items.update({(row := self.invoice())["id"]: row}),
            lambda: self._forget(data.syntage_items, data.items),
        ]

    def _damages_of_a_comparison(self, data, layer):
        truths, copies = data.sides(layer)
        [right] = self.right_rows(layer, 1)
        return [
            lambda: truths.update({right["id"]: {**self.spoilt(right), "updated_at": self.ago(2 * HOUR)}}),
            lambda: truths.update({right["id"]: self.spoilt(right)}),
            lambda: truths.pop(right["id"]),
            lambda: copies.append(right),
            lambda: self._forget(truths, [row["id"] for row in copies]),
        ]

    def _damages_of_mail(self, data, layer):
        mailroom = self.world.mailrooms[layer]
        sheet = self._any(mailroom.sheets)
        return [
            lambda: self.mail_a_sheet(mailroom, bad_rows=1),
            lambda: self.correct(mailroom, sheet),
            lambda: mailroom.send(sheet, self._any(sheet.versions), self.random.choice(",;")),
        ]

    def _damages_of_orders(self, data, layer):
        order = self._any(data.orders)
        return [lambda: data.orders.update({order["id"]: self.spoilt(order)}), lambda: data.orders.pop(order["id"])]
