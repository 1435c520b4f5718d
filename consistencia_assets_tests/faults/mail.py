"""Shops that mail a file for each day, and the promise that a feed has what they meant or says that it has not."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from itertools import count

from consistencia_assets_tests.faults.oracle import DAY
from consistencia_assets_tests.support.mail import mail

SHOPS = ("norte@example.com", "sur@example.com")


@dataclass(eq=False)
class Version:
    # Each product's amount. None is a cell that is no number.
    amounts: dict
    is_acknowledged: bool = False

    @property
    def good(self):
        return {sku: amount for sku, amount in self.amounts.items() if amount is not None}


@dataclass(eq=False)
class Sheet:
    """One shop's file for one day, with each version of it that the shop has sent."""

    shop: str
    day: date
    versions: list = field(default_factory=list)
    # Whether a person may have to decide what the shop means, since it has changed its mind.
    is_in_doubt: bool = False

    @property
    def meant(self):
        return {sku: amount for version in self.versions for sku, amount in version.good.items()}

    @property
    def is_plain(self):
        """Whether each version only fills the cells that the one before it could not."""
        first, last = self.versions[0], self.versions[-1]
        fills = first.good.items() < last.good.items() and first.amounts.keys() == last.good.keys()
        return len(self.versions) == 1 or (len(self.versions) == 2 and fills)

    def left_out(self, copied):
        """The versions that have the last word on a product, where the copy does not show it."""
        last = {sku: version for version in self.versions for sku in version.amounts}
        return {one for sku, one in last.items() if one.amounts[sku] is None or copied.get(sku) != one.amounts[sku]}


class Mailroom:
    """Of one feed."""

    def __init__(self, world, layer):
        self._world, self.layer, self.has_key = world, layer, layer == "stock"
        self.sheets, self._numbers = [], count(1)
        # The shop by each mail's Message-ID, and the ids of the mails that a run has read and that are still there.
        self._shops, self.read, self._unread = {}, [], []
        # The copy's amounts by sheet, and the file names in the quarantine's table, after the last command.
        self._copied, self._quarantined = {}, ""
        # The versions that an alert has told of, and how many messages had come by the last clean run.
        self._told, self._heard = set(), 0

    @property
    def needs_a_person(self):
        """Whether an earlier run has left something in the quarantine, or may have."""
        return bool(self._waiting()) or any(sheet.is_in_doubt for sheet in self.sheets)

    def new_sheet(self, shop, amounts, day=None):
        self.sheets.append(sheet := Sheet(shop, day or date(2026, 1, 1) + len(self.sheets) * DAY))
        self.revise(sheet, amounts)
        return sheet

    def revise(self, sheet, amounts):
        sheet.versions.append(Version(amounts))
        sheet.is_in_doubt |= not (self.has_key or sheet.is_plain)
        self.send(sheet, sheet.versions[-1])

    def send(self, sheet, version, separator=","):
        sheet.is_in_doubt |= version is not sheet.versions[-1] and not sheet.is_plain
        rows = [("fecha", "sku", "cantidad"), *((sheet.day, sku, n or "n/a") for sku, n in version.amounts.items())]
        text = "".join(f"{separator.join(map(str, row))}\n" for row in rows)
        name, gmail = f"{self.layer}{next(self._numbers)}", self._world.gmail
        [mail_id] = gmail.deliver(mail({self._file_name(sheet): text}, sheet.shop, name))
        gmail.received[mail_id] = int(self._world.true_now.timestamp() * 1000) + len(gmail.history)
        self._shops[f"{name}@example.com"] = sheet.shop
        self._unread.append(mail_id)

    def acknowledge(self):
        for sheet in self.sheets:
            sheet.is_in_doubt = False
            for version in sheet.versions:
                version.is_acknowledged = True

    def require_whole(self, report):
        """After every command."""
        rows = report.rows(self.layer, rest="WHERE _deleted_at IS NULL", dataset="raw")
        places = [(self._shops[row["_mail"].strip("<>")], row["fecha"], row["sku"]) for row in rows]
        twice = [place for place, times in Counter(places).items() if times > 1]
        assert not twice, f"invented: {self.layer} counts these twice: {twice}"
        before, sheets = self._copied, {(sheet.shop, sheet.day): sheet for sheet in self.sheets}
        self._copied = {sheet: {} for sheet in self.sheets}
        for (shop, day, sku), row in zip(places, rows, strict=True):
            sheet = sheets[shop, day]
            assert any(one.good.get(sku) == row["cantidad"] for one in sheet.versions), f"invented: {row}"
            self._copied[sheet][sku] = row["cantidad"]
        for sheet, amounts in before.items():
            assert amounts.keys() <= self._copied[sheet].keys(), f"not whole: {self.layer} has lost rows of {sheet}"
        held = report.rows("invoices_consistency_quarantine", "record", f"WHERE source = '{self.layer}'")
        self._quarantined = " ".join(row["record"] for row in held)

    def require_accounted_for(self, code):
        """After a run that exited 0 or 1."""
        for sheet, copied in self._copied.items():
            # With no key, nobody can tell a correction from more rows, so the first version may stand.
            owed = sheet.meant if self.has_key or sheet.is_plain else {}
            is_loaded = owed.items() <= copied.items() and sheet.versions[0].good.keys() <= copied.keys()
            assert is_loaded, f"not found: {self.layer} has {copied} of {sheet}"
            if sheet.left_out(copied):
                assert self._file_name(sheet) in self._quarantined, f"not found, nor in the quarantine: {sheet}"
        waiting = self._waiting()
        assert code or not waiting, f"exit 0 with something missing or different: {waiting}"
        in_doubt = any(sheet.is_in_doubt or self._may_wait(sheet) for sheet in self.sheets)
        assert not code or waiting or in_doubt, "not exact: exit 1, and the copy has all that was meant"

    def require_all_told(self):
        """After a clean run."""
        bodies = self._world.webhook.bodies
        lines = (line for body in bodies[self._heard :] for line in body.splitlines())
        told = any(line.startswith(f"{self.layer}: ") and "newly quarantined" in line for line in lines)
        assert told or self._waiting() <= self._told, f"not alerted: {self._waiting() - self._told}"
        assert self._unread or not told, f"alerted twice, or of nothing: the quarantine of {self.layer}"
        self._told |= self._waiting()
        self._heard, self.read, self._unread = len(bodies), self.read + self._unread, []

    def _waiting(self):
        left_out = (one for sheet, copied in self._copied.items() for one in sheet.left_out(copied))
        return {version for version in left_out if not version.is_acknowledged}

    def _may_wait(self, sheet):
        """An earlier version's bad row may stay in view while a later version has not filled it."""
        return sheet.left_out(self._copied[sheet]) and not all(one.is_acknowledged for one in sheet.versions)

    def _file_name(self, sheet):
        return f"{self.layer}-{sheet.day:%j}.csv"
