"""A stand-in for the five calls of Gmail's API that the product makes, after its discovery document."""

import base64
import email
import re
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, unquote, urlsplit

from consistencia_assets_tests.support.servers import Reply, serve

ADDRESS = "compras@example.com"
UNITS_A_MINUTE = 6000
# What each call costs. Any other is `messages.get`, which costs 20 in every format.
_UNITS = {"profile": 1, "labels": 1, "history": 2, "messages": 5}


def error(status, message, reason=""):
    return Reply.of({"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}, status)


class GmailStandIn:
    url = f"gmail://{ADDRESS}"

    def __init__(self):
        self.mails, self.labels, self.history, self.requests = {}, {}, [], []
        self.settings = {}
        # A page may be shorter than was asked.
        self.page_size = 2
        # History before this id has been dropped.
        self.oldest_history = 0
        # Given each request and its reply; returns the reply to send.
        self.fault = lambda request, reply: reply
        # The quota is counted by this clock, in seconds.
        self.clock, self.units_a_minute = time.monotonic, UNITS_A_MINUTE
        self.over_quota, self._spent, self._spending = 0, [], threading.Lock()
        # Each mail's time of receipt, in milliseconds, by its id.
        self.received = {}
        # The names of the user's own labels, by their ids.
        self.label_names = {}
        # The ids of the mails that the search does not know yet.
        self.unindexed = set()

    def deliver(self, *mails, labels=("INBOX", "UNREAD")):
        """Gives their ids."""
        ids = []
        for mail in mails:
            ids.append(mail_id := f"{len(self.history) + 1:016x}")
            self.mails[mail_id], self.labels[mail_id] = mail, list(labels)
            self.received[mail_id] = max([time.time_ns() // 10**6, *self.received.values()]) + 1
            self.history.append({"messagesAdded": [{"message": {"id": mail_id}}]})
        return ids

    def delete(self, *ids):
        for mail_id in ids:
            del self.mails[mail_id]

    def add_label(self, mail_id, label):
        self.labels[mail_id].append(label)
        self.history.append({"labelsAdded": [{"message": {"id": mail_id}, "labelIds": [label]}]})

    def remove_label(self, mail_id, label):
        self.labels[mail_id].remove(label)
        self.history.append({"labelsRemoved": [{"message": {"id": mail_id}, "labelIds": [label]}]})

    @property
    def downloads(self):
        return sum("format=raw" in request.target for request in self.requests)

    @property
    def gets(self):
        return sum("/messages/" in request.target for request in self.requests)

    def answer(self, request):
        target = urlsplit(request.target)
        user, path = re.fullmatch(r"/gmail/v1/users/([^/]+)/(.+)", target.path).groups()
        if request.method != "GET" or unquote(user) != ADDRESS:
            return error(403, f"Delegation denied for {ADDRESS}", "forbidden")
        if not self._spend(_UNITS.get(path, 20)):
            return error(403, "Quota exceeded for quota metric 'Total Query Cost'.", "rateLimitExceeded")
        self.requests.append(request)
        return self.fault(request, self._get(path, parse_qs(target.query)))

    def _spend(self, units):
        with self._spending:
            now = self.clock()
            self._spent = [(moment, spent) for moment, spent in self._spent if moment > now - 60]
            if sum(spent for _, spent in self._spent) + units > self.units_a_minute:
                self.over_quota += 1
                return False
            self._spent.append((now, units))
            return True

    def _get(self, path, query):
        if path == "profile":
            return Reply.of({"emailAddress": ADDRESS, "historyId": str(len(self.history))})
        if path == "labels":
            names = {name: name for name in ("INBOX", "UNREAD", "SPAM", "TRASH", "DRAFT")} | self.label_names
            return Reply.of({"labels": [{"id": label, "name": name} for label, name in names.items()]})
        if path == "messages":
            found = [
                {"id": mail_id}
                for mail_id, mail in reversed(self.mails.items())
                if not {"SPAM", "TRASH"} & set(self.labels[mail_id])
                and set(query.get("labelIds", ())) <= set(self.labels[mail_id])
                and mail_id not in self.unindexed
                and _matches(mail, query["q"][0])
            ]
            return self._page("messages", found, query)
        if path == "history" and (start := int(query["startHistoryId"][0])) >= self.oldest_history:
            kinds = {kind.replace("message", "messages").replace("label", "labels") for kind in query["historyTypes"]}
            return self._page("history", [record for record in self.history[start:] if kinds & set(record)], query)
        if (mail := self.mails.get(mail_id := path.removeprefix("messages/"))) is None:
            return error(404, "Requested entity was not found.", "notFound")
        about = {"id": mail_id, "labelIds": self.labels[mail_id], "internalDate": str(self.received[mail_id])}
        if query["format"] == ["raw"]:
            return Reply.of({**about, "raw": base64.urlsafe_b64encode(mail).decode()})
        asked = {name.lower() for name in query["metadataHeaders"]}
        headers = [
            {"name": name, "value": str(value)} for name, value in _header(mail).items() if name.lower() in asked
        ]
        return Reply.of({**about, "sizeEstimate": len(mail), "payload": {"headers": headers}})

    def _page(self, name, items, query):
        start = int(query.get("pageToken", [0])[0])
        end = start + min(self.page_size, int(query["maxResults"][0]))
        page = {name: items[start:end], "nextPageToken": end < len(items) and str(end)}
        return Reply.of({key: value for key, value in page.items() if value})


def _matches(mail, search):
    def holds(term):
        operator, _, value = term.partition(":")
        if operator == "larger":
            return len(mail) > int(value)
        # As in Gmail, a display name matches too.
        return (value.lower() in str(_header(mail)["From"]).lower()) == {"from": True, "-from": False}[operator]

    return any(all(map(holds, alternative.split())) for alternative in search.split(" OR "))


def _header(mail):
    return email.message_from_bytes(mail.partition(b"\r\n\r\n")[0])


@contextmanager
def start_gmail():
    gmail = GmailStandIn()
    with serve(gmail.answer) as url:
        gmail.settings = {"gmail_emulator_host": url}
        yield gmail
