"""Mailboxes: what holds on both kinds, and then what is particular to IMAP and to Gmail."""

import imaplib
import json
import re
import socket
import sys
import traceback
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from consistencia_assets.core.errors import Refused, SystemFault, full_text
from consistencia_assets.core.settings import with_values
from consistencia_assets.systems.mail import attachments
from consistencia_assets.systems.mail.gmail_api import SCOPE, gmail_credentials
from consistencia_assets.systems.mail.imap import Imap
from consistencia_assets.systems.mail.mailbox import Mailbox
from consistencia_assets_tests.support.dovecot import ImapMailbox
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.gmail import ADDRESS, error, start_gmail
from consistencia_assets_tests.support.mail import SENDER, Read, connect, mail, merma, rows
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


def report(*skus, file="merma.csv", **options):
    return mail({file: "fecha,sku,cantidad\n" + "".join(f"2026-07-27,{sku},1.5\n" for sku in skus)}, **options)


def load(world, position=None, **options):
    read = Read(world, merma(**options), position)
    return read.rows(), read.position


def failure(world, kind=SystemFault):
    with pytest.raises(kind) as caught:
        rows(world, merma())
    return caught.value


def test_only_the_address_of_a_sender_counts_in_any_case(world, mailbox):
    mailbox.deliver(
        report("capitals", sender="Tiendas@EXAMPLE.com"),
        report("accents", sender=f"Núñez, José <{SENDER}>"),
        report("second", sender="norte@example.org"),
        report("stranger", sender="otro@example.com"),
        report("longer", sender=f"mis{SENDER}"),
        report("display name", sender=f'"{SENDER}" <otro@example.com>'),
        report("bare display name", sender=f"{SENDER} <otro@example.com>"),
        report("malformed", sender="(" * 900 + SENDER),
        report("another file", file="ventas.csv"),
    )
    read = Read(world, merma(senders=(SENDER, " Norte@example.org")))
    assert (read.rows(), read.errors) == (["capitals", "accents", "second"], [])


def test_a_position_reads_only_what_came_after_it(world, mailbox):
    nothing, position = load(world)
    [first] = mailbox.deliver(report("a"))
    some, position = load(world, position)
    assert (nothing, some) == ([], ["a"])
    assert load(world, position) == ([], position)
    mailbox.delete(first)
    mailbox.deliver(report("b"), report("x", sender="otro@example.com"), report("c"), report("d"))
    more, position = load(world, position)
    assert (more, load(world, position)[0]) == (["b", "c", "d"], [])


def test_a_mail_past_the_limit_is_reported_and_never_downloaded(world, mailbox, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_MAIL_BYTES", 10**6)
    mailbox.deliver(report("x" * 10**6, name="large"), report("a"))
    download, sizes = Mailbox.download, []

    def recording(opened, envelopes):
        sizes.extend(envelope.size for envelope in envelopes)
        return download(opened, envelopes)

    monkeypatch.setattr(Mailbox, "download", recording)
    read = Read(world, merma())
    assert read.rows() == ["a"]
    assert read.errors == ["the mail: it is over the limit of 1 MB. Ask for its files one by one."]
    assert [size < 10**6 for size in sizes] == [True]


def test_a_mail_that_is_deleted_during_a_read_is_left_out(world, mailbox, monkeypatch):
    monkeypatch.setattr("consistencia_assets.systems.mail.gmail._MOST_BYTES_HELD", 0)
    first, _ = mailbox.deliver(report("a"), second := report("b"))
    with attachments.open_mailbox(mailbox.url, "MAIL_URL", world.settings) as opened:
        listed = opened.list_mails(frozenset([SENDER]), None).envelopes
        mailbox.delete(first)
        assert [text for _, text in opened.download(listed)] == [second]


def test_without_the_clients_it_says_what_to_install(world, gmail, monkeypatch):
    monkeypatch.setitem(sys.modules, "imap_tools", None)
    assert "pip install 'consistencia[mail]'" in str(failure(world, Refused))


def test_imap_leaves_the_mailbox_as_it_was(world, imap):
    imap.deliver(report("a"))
    assert rows(world, merma()) == ["a"]
    with imap.client() as client:
        client.select(readonly=True)
        assert client.fetch("1", "FLAGS")[1] == [rb"1 (FLAGS (\Recent))"]


def test_imap_reads_a_folder_again_that_was_made_again_or_is_another(world, imap):
    imap.deliver(report("a"), folder="Mermas del año")
    connect(world, imap, imap.url_with("Mermas del a%C3%B1o"))
    first, position = load(world)
    with imap.client() as client:
        client.delete('"Mermas del a&APE-o"')
    imap.deliver(report("b"), folder="Mermas del año")
    again, position = load(world, position)
    imap.deliver(report("c"))
    connect(world, imap)
    assert (first, again, load(world, position)[0]) == (["a"], ["b"], ["c"])


def test_imap_reads_a_folder_again_whose_uids_went_back(world, imap):
    imap.deliver(report("a"))
    _, position = load(world)
    assert load(world, f"{position.rpartition(':')[0]}:9")[0] == ["a"]


def test_imap_takes_a_password_of_any_letters_and_plain_text_on_loopback(world, dovecot):
    box = connect(world, ImapMailbox(dovecot, "example.org"))
    box.deliver(report("a"))
    assert rows(world, merma()) == ["a"]
    connect(world, box, box.url.replace("imaps:", "imap:").replace(f":{dovecot.tls_port}/", f":{dovecot.port}/"))
    assert rows(world, merma()) == ["a"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"is_trusted": False}, "ca_file=FILE"),
        ({"host": "localhost"}, "Hostname mismatch"),
        ({"password": "made-up-wrong"}, "Check the user and the password"),
        ({"folder": "Nada"}, "Check the folder's name"),
    ],
)
def test_imap_faults_that_last_name_their_cause_and_no_password(world, imap, options, cause):
    connect(world, imap, imap.url_with(**options))
    fault = failure(world)
    assert (fault.system, fault.transient, cause in full_text(fault)) == ("mail", False, True)
    assert "made-up-" not in "".join(traceback.format_exception(fault))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("imap://ana:secreto@mail.invalid/INBOX", "unencrypted"),
        ("imap://ana:secreto@127.0.0.1.invalid", "unencrypted"),
        ("imaps://ana:secreto/1@127.0.0.1/INBOX", "Percent-encode"),
        ("imaps://ana:se@creto/1@127.0.0.1/INBOX", "Percent-encode"),
        ("imaps://ana:secreto@127.0.0.1:99999", "should be"),
        ("imaps://ana:secreto@127.0.0.1?verify=no", "should be"),
        ("imaps://ana:secreto@127.0.0.1:9?ca_file=/nowhere.pem", "No such file"),
        ("gmail://ana:secreto@example.com", "no password"),
        ("postgresql://ana:secreto@127.0.0.1/shop", "should be"),
    ],
)
def test_a_bad_url_is_refused_before_anything_is_dialled(world, url, cause, monkeypatch):
    monkeypatch.setattr(socket, "create_connection", lambda *given: pytest.fail("It dialled."))
    world.given["connections"] = {"MAIL_URL": url}
    refusal = str(failure(world, Refused))
    assert cause in refusal
    assert "creto" not in refusal


def test_an_imap_server_that_is_down_or_silent_is_a_transient_fault(world):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port, cause in ((free_port(), "refused"), (silent.getsockname()[1], "timed out")):
            with raises_in_full(SystemFault, match=cause) as caught:
                Imap(f"imap://ana:secreto@127.0.0.1:{port}", "MAIL_URL", world.settings, timedelta(seconds=0.02))
            assert caught.value.transient


@pytest.mark.parametrize("fault", ["hangs up", "leaves a mail out"])
def test_an_imap_read_is_complete_or_it_raises(world, imap, fault, monkeypatch):
    imap.deliver(report("a"), report("b"))
    with Imap(imap.url, "MAIL_URL", world.settings) as opened:
        listed, client = opened.list_mails(frozenset([SENDER]), None).envelopes, opened._box.client
        if fault == "hangs up":
            client.socket().shutdown(socket.SHUT_RDWR)
        else:
            send = client.send
            monkeypatch.setattr(client, "send", lambda data: send(data.replace(b"FETCH 1,2", b"FETCH 2")))
        with pytest.raises(SystemFault) as caught:
            list(opened.download(listed))
    assert caught.value.transient


def test_imap_items_may_come_in_any_order_and_among_other_news(world, imap, monkeypatch):
    def read():
        with Imap(imap.url, "MAIL_URL", world.settings) as opened:
            return list(opened.download(opened.list_mails(frozenset([SENDER]), None).envelopes))

    def with_the_text_first(client, command, *arguments):
        status, answer = usual(client, command, *arguments)
        if not isinstance(answer[0], tuple):
            return status, answer
        (before, text), _ = answer
        items = re.findall(rb'(?:UID|RFC822\.SIZE) \d+|INTERNALDATE "[^"]+"', before)
        return status, [b"3 (FLAGS (\\Seen) UID 9)", (b"1 (BODY[] {4}", text), b" %b)" % b" ".join(items[::-1])]

    imap.deliver(report("a"))
    [expected], usual = read(), imaplib.IMAP4.uid
    monkeypatch.setattr(imaplib.IMAP4, "uid", with_the_text_first)
    assert read() == [expected]


def test_gmail_downloads_nothing_old_until_its_history_runs_out(world, gmail):
    gmail.deliver(report("a"))
    _, position = load(world)
    gmail.deliver(report("b"), report("x", sender="otro@example.com"))
    assert (load(world, position)[0], gmail.downloads) == (["b"], 2)
    gmail.oldest_history = 2
    assert load(world, position)[0] == ["a", "b"]


def test_gmail_reads_spam_only_once_it_is_taken_out(world, gmail):
    _, start = load(world)
    [spam] = gmail.deliver(report("a"), labels=["SPAM"])
    gmail.deliver(report("b"), labels=["DRAFT"])
    [read] = gmail.deliver(report("c"))
    new, position = load(world, start)
    assert new == load(world)[0] == ["c"]
    gmail.remove_label(spam, "SPAM")
    gmail.remove_label(read, "UNREAD")
    assert load(world, position)[0] == ["a"]


def test_gmail_misses_no_mail_that_comes_during_a_read(world, gmail):
    gmail.fault = lambda request, reply: ("messages?" in request.target and gmail.deliver(report("a")), reply)[1]
    first, position = load(world)
    assert (first, load(world, position)[0]) == ([], ["a"])


@pytest.mark.parametrize(
    ("reply", "is_transient"),
    [
        (error(503, "Backend Error"), True),
        (error(429, "Too many concurrent requests for user"), True),
        (error(403, "User-rate limit exceeded", "userRateLimitExceeded"), True),
        (Reply(200, b'{"raw": "QUJD"}', cut_at=5), True),
        (Reply(200, b"<html>"), True),
        (error(403, "Request had insufficient authentication scopes.", "insufficientPermissions"), False),
    ],
)
def test_a_gmail_read_is_complete_or_it_raises(world, gmail, reply, is_transient):
    gmail.deliver(report("a"))
    gmail.fault = lambda request, good: reply if "format=raw" in request.target else good
    assert failure(world).transient == is_transient
    replies = [reply] * is_transient
    gmail.fault = lambda request, good: replies.pop() if replies and "format=raw" in request.target else good
    assert (rows(world, merma()), replies) == (["a"], [])


def test_gmail_of_another_user_names_the_credentials(world, gmail):
    connect(world, gmail, "gmail://otra@example.com")
    assert "delegated" in str(failure(world))


def test_a_service_account_asks_only_to_read_as_the_user(world, monkeypatch):
    forms = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = {
        "type": "service_account",
        "project_id": "made-up",
        "client_email": "feeds@example.com",
        "token_uri": "http://127.0.0.1:9",
        "private_key": rsa.generate_private_key(65537, 2048).private_bytes(*forms).decode(),
    }
    (path := world.folder / "key.json").write_text(json.dumps(key))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "")
    credentials = gmail_credentials(ADDRESS, with_values(world.settings, google_application_credentials=path))
    assert (credentials.scopes, credentials._subject) == ([SCOPE], ADDRESS)
    assert SCOPE.endswith("/gmail.readonly")
