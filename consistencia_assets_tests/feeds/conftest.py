import pytest

from consistencia_assets_tests.support.feeds import ORDERS, Fed
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect


@pytest.fixture
def world(either_world):
    return either_world


@pytest.fixture
def orders(world, shop):
    """A feed by `updated_at`, of three orders that it has not loaded yet."""
    shop.execute("""
        CREATE TABLE orders (id int, status text, updated_at timestamptz);
        INSERT INTO orders VALUES (1, 'open', '2026-07-01Z'), (2, 'open', '2026-07-02Z'), (3, 'open', '2026-07-03Z')
    """)
    return Fed(world, f"{ORDERS}, cursor: updated_at")


@pytest.fixture
def box(world):
    """A mailbox of Gmail, with a quota that no test reaches."""
    with start_gmail() as mailbox:
        mailbox.page_size, mailbox.units_a_minute = 500, 10**6
        yield connect(world, mailbox)
