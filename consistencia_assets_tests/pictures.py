"""Renews the pictures in docs/images from the two demos, in Chromium. `make pictures` runs it."""

import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import has_loaded
from consistencia_assets_tests.support.servers import free_port, running

IMAGES = Path(__file__).parents[1] / "docs" / "images"
# The nodes of the lineage: a group, closed or open, or an asset. Dagster draws each in a foreignObject.
NODES = "svg foreignObject"


@contextmanager
def demo(story):
    """A page on the UI of that demo, which runs in a temporary folder."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "consistencia_assets.cli", "demo", story, "--port", str(port)]
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {**os.environ, "CONSISTENCIA_HOME": folder}}
        with (
            running(command, Path(folder, "demo.log"), lambda: has_loaded(url), **options),
            browser_page(base_url=url, timezone_id="America/Mexico_City") as page,
        ):
            page.set_viewport_size({"width": 1900, "height": 1300})
            yield page


def save(page, name, parts, margin):
    """Saves the smallest area of the page that has all the `parts`, which are locators, with a margin in pixels."""
    boxes = [part.bounding_box() for part in parts]
    left, top = (min(box[side] for box in boxes) - margin for side in ("x", "y"))
    right = max(box["x"] + box["width"] for box in boxes) + margin
    bottom = max(box["y"] + box["height"] for box in boxes) + margin
    page.screenshot(path=IMAGES / name, clip={"x": left, "y": top, "width": right - left, "height": bottom - top})
    print(f"Wrote {IMAGES / name}")


def save_lineage(page, name, shown):
    """Saves the page's graph, once it shows the text `shown` and has the status of every asset."""
    expect(page.locator(NODES).get_by_text(shown).first).to_be_visible()
    expect(page.locator(NODES).get_by_text("fetching statuses")).to_have_count(0)
    expect(page.locator(NODES).get_by_text("Loading")).to_have_count(0)
    # Dagster moves the graph into place, and says nothing when it is done.
    page.wait_for_timeout(3000)
    save(page, name, page.locator(NODES).all(), margin=16)


def main():
    with demo("invoices") as page:
        page.goto("/asset-groups")
        save_lineage(page, "lineage.png", "monitoring")
        page.set_viewport_size({"width": 1600, "height": 1300})
        page.goto("/assets/report/invoices_ingestion_consistency_summary?view=partitions&partition=2026-07-26")
        last_row = page.get_by_role("row").filter(has_text="4. Worst clients").first
        expect(last_row).to_be_visible()
        save(page, "summary.png", [page.get_by_placeholder("Filter by name"), last_row], margin=5)
    with demo("shop") as page:
        groups = ("postgresql_sides", "mail_sides", "feeds", "feed_proofs")
        selection = " or ".join(f'group:"{name}"' for name in groups)
        expanded = ",".join(f"global@global:{name}" for name in groups)
        page.goto(f"/asset-groups~{selection}?expanded={expanded}")
        save_lineage(page, "feeds.png", "Materialized")


if __name__ == "__main__":
    main()
