"""What a listing of a mailbox gives and costs, within the limits that each provider sets."""

import imaplib
import logging
import traceback
from datetime import UTC, datetime

import pytest
from google.auth.exceptions import RefreshError

from consistencia_assets.core.errors import Refused, SystemFault, full_text
from consistencia_assets.systems.mail.choice import open_mailbox
from consistencia_assets_tests.support.clock import PausedClock
from consistencia_assets_tests.support.dovecot import ImapMailbox
from consistencia_assets_tests.support.gmail import error, start_gmail
from consistencia_assets_tests.support.mail import SENDER, connect
from consistencia_assets_tests.support.oauth import CLIENT_SECRET
from consistencia_assets_tests.support.servers import Reply, free_port


@pytest.fixture
def imap(world, dovecot):
    return connect(world, ImapMailbox(dovecot))


@pytest.fixture
def gmail(world):
    with start_gmail() as made:
        yield connect(world, made)


@pytest.fixture(params=["imap", "gmail"])
def mailbox(request):
    return request.getfixturevalue(request.param)


def note(subject, sender=SENDER):
    return f"From: {sender}\r\nSubject: {subject}\r\nDate: Mon, 1 Jan 2001 00:00:00 +0000\r\n\r\nHola.\r\n".encode()


def opened(world):
    return open_mailbox(world.given["connections"]["MAIL_URL"], "MAIL_URL", world.settings)


def listing(world, position=None, known=(), senders=(SENDER,)):
    with opened(world) as box:
        return box.list_mails(frozenset(senders), position, frozenset(known))


def subjects(listed):
    return [envelope.subject for envelope in listed.envelopes]


def downloaded(world, position=None):
    with opened(world) as box:
        return [text for _, text in box.download(box.list_mails(frozenset([SENDER]), position).envelopes)]


def failure(world, kind=SystemFault):
    with pytest.raises(kind) as caught:
        listing(world)
    return caught.value


def test_a_domain_allows_its_own_addresses_and_no_others(world, mailbox):
    mailbox.deliver(
        note("capitals", "Ana <Ana@Example.COM>"),
        note("subdomain", "ana@norte.example.com"),
        note("longer", "ana@example.com.example.org"),
        note("display name", '"ana@example.com" <ana@example.org>'),
        note("bare display name", "ana@example.com <luis@example.com>"),
    )
    assert [(one.subject, one.sender) for one in listing(world, senders=["*@EXAMPLE.com"]).envelopes] == [
        ("capitals", "ana@example.com"),
        ("bare display name", "luis@example.com"),
    ]


def test_an_envelope_has_the_decoded_subject_and_the_time_at_which_the_server_received_it(world, mailbox):
    before = datetime.now(UTC).replace(microsecond=0)
    mailbox.deliver(note("=?iso-8859-1?q?Merma_del_a=F1o?=\r\n 2026"), note("Año"), note("=?utf-7?q?+2AA-?="))
    listed = listing(world)
    assert subjects(listed) == ["Merma del año 2026", "Año", "=?utf-7?q?+2AA-?="]
    assert all(one.received_at >= before and one.received_at.tzinfo == UTC for one in listed.envelopes)


def test_a_known_mail_gets_no_envelope_and_is_told_to_be_there_or_not(world, mailbox):
    first, _ = mailbox.deliver(note("a"), note("b"))
    known = [one.id for one in listing(world).envelopes]
    mailbox.delete(first)
    mailbox.deliver(note("c"))
    listed = listing(world, known=known)
    assert (subjects(listed), listed.still_there) == (["c"], {known[1]})


def test_imap_takes_no_mail_for_a_known_one_that_had_its_uid(world, imap):
    imap.deliver(note("a"), folder="Mermas")
    connect(world, imap, imap.url_with("Mermas"))
    [old] = listing(world).envelopes
    with imap.client() as client:
        client.delete("Mermas")
    imap.deliver(note("b"), folder="Mermas")
    made_again = listing(world, known=[old.id])
    # A folder that comes back from a backup keeps its UIDVALIDITY, and gives out its later UIDs a second time.
    restored = listing(world, known=[f"{made_again.envelopes[0].id.rpartition(':')[0]}:1700000000"])
    assert [(subjects(one), one.still_there) for one in (made_again, restored)] == [(["b"], set())] * 2


def test_imap_lists_more_mails_than_one_line_of_an_answer_can_name(world, imap, monkeypatch):
    ids = imap.deliver(*(f"From: {SENDER}\r\n\r\n".encode() for _ in range(210)))
    imap.delete(*ids[40:50])
    # Both limits are scaled down. An answer that named all 200 mails would be too long.
    monkeypatch.setattr(imaplib, "_MAXLINE", 600)
    monkeypatch.setattr("consistencia_assets.systems.mail.imap._UIDS_IN_A_SEARCH", 20)
    sent, send = [], imaplib.IMAP4.send
    monkeypatch.setattr(imaplib.IMAP4, "send", lambda client, data: (sent.append(data), send(client, data)))
    whole = listing(world)
    assert [one.id.split(":")[1] for one in whole.envelopes] == ids[:40] + ids[50:]
    assert sum(b"SEARCH UID" in command for command in sent) == 10
    validity = whole.position.partition(":")[0]
    assert listing(world, f"{validity}:70").envelopes == whole.envelopes[60:]


def test_imap_signs_in_with_a_token_after_an_outage_and_logs_no_secret(world, imap, dovecot, caplog):
    caplog.set_level(logging.DEBUG)
    imap.deliver(note("a"))
    connect(world, imap, imap.url_with_oauth())
    dovecot.tokens.faults = [Reply(503, b"<html>"), Reply.of({"error": "temporarily_unavailable"}, 429)]
    assert (downloaded(world), dovecot.tokens.faults) == ([note("a")], [])
    assert not any(secret in caplog.text for secret in ("8Q.secret", *dovecot.tokens.users))


@pytest.mark.parametrize(
    ("secret", "ending", "reply", "cause"),
    [
        ("made-up~8Q.secret-old", "", None, "invalid_client. Check token_url"),
        (CLIENT_SECRET, "&scope=otro", None, "invalid_scope"),
        (CLIENT_SECRET, "", Reply(200, b"<html>"), "Check token_url"),
        (CLIENT_SECRET, "", Reply(200, b"[]"), "Check token_url"),
        (CLIENT_SECRET, "", Reply(307, b"", {"Location": "/elsewhere"}), "Check token_url"),
    ],
)
def test_a_token_that_is_refused_is_a_lasting_fault_with_no_secret(world, imap, dovecot, secret, ending, reply, cause):
    connect(world, imap, imap.url_with_oauth(secret) + ending)
    dovecot.tokens.faults = [reply] if reply else []
    fault = failure(world)
    assert (fault.transient, cause in str(fault), "Not known" in str(fault)) == (False, True, False)
    assert "8Q.secret" not in full_text(fault) + "".join(traceback.format_exception(fault))


def test_a_token_for_another_mailbox_names_the_permission(world, imap):
    connect(world, imap, imap.url_with_oauth(allowed_user="otra@example.com"))
    fault = failure(world)
    assert (fault.transient, "may read this mailbox" in str(fault)) == (False, True)


def test_a_token_that_the_imap_server_repeats_is_redacted(world, imap, monkeypatch):
    def refuse(client, mechanism, answer):
        raise imaplib.IMAP4.error(f"Not understood: {answer(b'')!r}")

    connect(world, imap, imap.url_with_oauth())
    monkeypatch.setattr(imaplib.IMAP4, "authenticate", refuse)
    assert "auth=Bearer ***" in full_text(failure(world))


def test_a_token_server_that_is_down_is_a_transient_fault(world, imap):
    connect(world, imap, f"{imap.url}&client_id=a&token_url=https://127.0.0.1:{free_port()}")
    assert failure(world).transient


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ("client_id=a&token_url=http://127.0.0.1:9", "starts with https://"),
        ("token_url=https://127.0.0.1:9", "needs a client_id"),
        ("client_id=a&token_url=https://127.0.0.1:9&client_secret=secreto", "in the place of the password"),
    ],
)
def test_an_incomplete_or_unsafe_oauth_url_is_refused(world, parameters, cause):
    world.given["connections"] = {"MAIL_URL": f"imaps://ana:secreto@127.0.0.1:9?{parameters}"}
    refusal = str(failure(world, Refused))
    assert (cause in refusal, "secreto" in refusal) == (True, False)


def test_gmail_asks_once_for_a_new_mail_and_never_for_a_known_one_or_a_strangers(world, gmail):
    gmail.deliver(note("a"), note("x", "otro@example.org"))
    first = listing(world)
    gmail.deliver(note("b"), note("y", "otro@example.org"))
    assert (downloaded(world, first.position), gmail.gets) == ([note("b")], 2)
    assert (subjects(listing(world, known=[first.envelopes[0].id])), gmail.gets) == (["b"], 3)


def test_gmail_misses_no_new_mail_that_its_search_does_not_know_yet(world, gmail):
    position = listing(world).position
    gmail.unindexed = set(gmail.deliver(note("a"), note("x", "otro@example.org")))
    assert subjects(listing(world, position)) == ["a"]


def test_gmail_lists_a_large_mail_by_its_headers_alone(world, gmail, monkeypatch):
    monkeypatch.setattr("consistencia_assets.systems.mail.gmail._MOST_BYTES_OF_A_HELD_MAIL", 1000)
    gmail.deliver(large := note("large") + b"x" * 1000, note("small"))
    assert (subjects(listing(world)), gmail.downloads) == (["large", "small"], 1)
    assert downloaded(world) == [large, note("small")]


def test_gmail_reads_a_thousand_mails_within_its_quota(world, gmail, monkeypatch):
    gmail.clock, gmail.page_size = PausedClock(world), 500
    gmail.deliver(*(mails := [note(n) for n in range(1000)]))
    assert (downloaded(world), gmail.gets) == (mails, 1000)
    assert gmail.over_quota
    assert gmail.clock() >= 180


def test_gmail_gives_up_on_a_quota_that_stays_used_up(world, gmail, monkeypatch):
    gmail.clock, gmail.units_a_minute = PausedClock(world), 0
    fault = failure(world)
    assert (fault.transient, "quota stayed used up" in str(fault)) == (True, True)
    assert 170 < gmail.clock() < 200


def test_gmail_asks_again_after_a_failed_precondition(world, gmail):
    gmail.deliver(note("a"))
    replies = [error(400, "Precondition check failed.", "failedPrecondition")] * 2
    gmail.fault = lambda request, good: replies.pop() if replies else good
    assert (downloaded(world), replies) == ([note("a")], [])


def test_gmail_reads_only_its_label_and_an_old_mail_once_it_gets_the_label(world, gmail):
    gmail.label_names = {"Label_7": "Tiendas/Mermas del año"}
    [old] = gmail.deliver(note("old"))
    gmail.deliver(note("a"), labels=["Label_7"])
    connect(world, gmail, f"{gmail.url}/tiendas/Mermas del a%C3%B1o")
    first = listing(world)
    gmail.deliver(note("unlabelled"))
    gmail.add_label(old, "Label_7")
    assert (subjects(first), subjects(listing(world, first.position))) == (["a"], ["old"])
    for name in ("Nada", "spam"):
        connect(world, gmail, f"{gmail.url}/{name}")
        assert "has no such label" in str(failure(world))


def test_gmail_says_to_sign_in_again_when_the_token_has_expired(world, gmail, monkeypatch):
    def expired(*request):
        raise RefreshError("invalid_grant: Token has been expired or revoked.", {"error": "invalid_grant"})

    monkeypatch.setattr("google.auth.credentials.AnonymousCredentials.before_request", expired)
    fault = failure(world)
    assert (fault.transient, "sign in again" in str(fault), "7 days" in str(fault)) == (False, True, True)
