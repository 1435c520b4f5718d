"""No credential shows, in any spelling."""

import base64
import html
import json
from urllib.parse import quote, quote_plus

import httpx
import pytest

from consistencia_assets.core.settings import settings_from
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import one_error, row

PASSWORD = "Zq7 \"ñ'/\\&<[😀+%  Wx9"
BASIC = base64.b64encode(f"reader:{PASSWORD}".encode()).decode()
API_KEY = base64.b64encode(b"made-up-id:Zq7-made-up-secret-Wx9").decode()
LOGINS = {
    "settings": {"elk_username": "reader", "elk_password": PASSWORD},
    "url": {"elk_host": f"https://reader:{quote(PASSWORD, safe='')}@index.invalid"},
}
SPELLINGS = {
    "plain": str,
    "url": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "url twice": lambda text: quote(quote(text)),
    "json": lambda text: json.dumps(text)[1:-1],
    "json, with slashes": lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
    "json twice": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "repr": lambda text: repr(text)[1:-1],
    "ascii": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "html": html.escape,
    "latin-1": lambda text: text.encode().decode("latin-1"),
    "lower case": str.lower,
    "one line": lambda text: " ".join(text.split()),
}


@pytest.mark.parametrize("login", LOGINS)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_password_and_its_basic_value_are_redacted_however_they_are_encoded(login, spelling):
    spell = SPELLINGS[spelling]
    text = f"got%20{spell(PASSWORD)}, and%20{spell(BASIC)}."
    assert settings_from(**LOGINS[login]).redact(text) == "got%20***, and%20***."


@pytest.mark.parametrize(
    ("given", "text", "redacted"),
    [
        ({"elk_api_key": API_KEY}, f"{API_KEY[:20]}...", "***..."),
        ({"elk_api_key": API_KEY}, "key made-up-id:Zq7-made-up-secret-Wx9", "key made-up-id:***"),
        ({"elk_host": "https://t0ken@index.invalid"}, "user t0ken, dDBrZW46", "user ***, ***"),
        ({"elk_host": "https://u:a[b@index.invalid"}, "a[b", "***"),
        ({"elk_username": "u", "elk_password": "abc"}, r"u%3Aabc\nabc", r"u%3A***\n***"),
        ({"heartbeat_url": "https://ping.invalid/Zq7madeupmadeupWx9/{layer}"}, "/Zq7madeupmadeupWx9/a", "/***/a"),
        ({"alert_urls": "json://a/one, mailto://me:p%40ss@b"}, "json://a/one p@ss", "*** ***"),
        ({}, "{'Authorization': 'Bearer ya29.a-b'}", "{'Authorization': 'Bearer ***'}"),
        ({}, '{"x-api-key": "cut-sh', '{"x-api-key": "***'),
        ({}, "postgresql://me:p@ss@db/x failed", "postgresql://***@db/x failed"),
    ],
)
def test_every_kind_of_credential_is_redacted(given, text, redacted):
    assert settings_from(**given).redact(text) == redacted


def test_text_without_a_credential_is_left_alone():
    text = "Elasticsearch at http://index:9200/a@b wants Basic authentication; authorization failed for consistencia"
    for password in ("elastic", "consistencia2026"):
        assert settings_from(elk_username="u", elk_password=password).redact(text) == text


def stored(world):
    return b"".join(file.read_bytes() for file in world.folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("in_the_url", [False, True])
@pytest.mark.parametrize("command", [("run", "ingestion"), ("doctor",)])
def test_an_index_that_repeats_the_requests_headers_shows_no_credential(world, command, in_the_url):
    world.with_healthy_invoices().serve()
    login = {"ELK_USERNAME": "reader", "ELK_PASSWORD": PASSWORD}
    if in_the_url:
        login = {"ELK_HOST": world.given["elk_host"].replace("//", f"//reader:{quote(PASSWORD, safe='')}@")}

    def echo(request, reply):
        reason = f"Bad request {json.dumps(request.headers)} of {json.dumps(PASSWORD)}"
        return Reply.of({"error": {"type": "proxy", "reason": reason}}, 400)

    world.elk_fault = echo
    result = world.cli(*command, **login)
    shown = result.stdout + result.stderr
    assert (result.returncode, "Bad request" in shown) == (2, True)
    assert [secret for secret in (BASIC[:12], "Zq7 ", "Wx9") if secret in shown] == []
    assert BASIC[:12].encode() not in stored(world)


def test_a_long_error_is_redacted_before_it_is_cut(world):
    world.with_healthy_invoices()
    world.elk_fault = lambda request, reply: Reply(400, b"Zq7Zq7Zq7Zq7Zq7Zq7Wx9 " * 200, {"Content-Type": "text/plain"})
    message = one_error(world.cli("run", "ingestion", ELK_USERNAME="u", ELK_PASSWORD="Zq7Zq7Zq7Zq7Zq7Zq7Wx9"))
    assert ("***" in message, "Z" in message) == (True, False)


@pytest.mark.parametrize("place", ["request id", "link"])
def test_syntages_key_does_not_reach_the_report_through_an_rfcs_error(world, place):
    world.with_healthy_invoices().deliver(row("U", "A"))
    key = world.given["syntage_api_key"]
    body = {"hydra:member": [], "hydra:view": {"hydra:next": f"//{key}.invalid/"}}
    reply = httpx.Response(400, headers={"X-Request-ID": f"for%20{key}"})
    reply = httpx.Response(200, json=body) if place == "link" else reply
    world.syntage_fault = lambda request: reply if world.syntage.entity("A") in request.url.path else None
    error = world.detail(world.run("source"))["a"]["error"]
    assert ("***" in error, key in error) == (True, False)
