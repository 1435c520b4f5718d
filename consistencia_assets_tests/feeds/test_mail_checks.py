"""A mail feed's checks follow its copy."""

from consistencia_assets_tests.support.feeds import MERMA, Fed
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail


def test_a_check_is_counted_again_when_its_column_is_emptied(world):
    declared = f"{MERMA}, checks: {{has_sku: sku IS NOT NULL}}"
    with start_gmail() as box:
        connect(world, box).deliver(mail({"merma.csv": "fecha,sku,cantidad\n2026-07-01,a,1"}))
        assert Fed(world, declared, "merma").load().checks["has_sku"]["failing"] == 0
        narrower = Fed(world, declared.replace("sku: text, ", ""), "merma")
        assert (narrower.load().checks["has_sku"]["failing"], narrower.rows("sku")) == (1, [(None,)])
