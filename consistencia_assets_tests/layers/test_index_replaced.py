"""An index that is replaced after a run has read its definition, and before the run opens a point in time."""

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.ingestion import sides
from consistencia_assets_tests.layers.test_kept_listing import Index


def fails_and_then_is_exact(index, monkeypatch, replace, **request):
    list_index = sides.list_index

    def late(*arguments):
        monkeypatch.setattr(sides, "list_index", list_index)
        replace()
        return list_index(*arguments)

    monkeypatch.setattr(sides, "list_index", late)
    with pytest.raises(SystemFault, match="was replaced while it was being read"):
        index.list(**request)
    assert index.is_exact()


def test_kept_rows_do_not_pass_for_those_of_a_new_index_of_the_same_name(world, opensearch_url, monkeypatch):
    index = Index(world, opensearch_url)
    index.put(*"abcd")
    index.list()

    def create_again():
        index.call("DELETE", f"/{index.shared}")
        index.create(number_of_shards=1)
        index.put(*"xbcd", total="2")

    fails_and_then_is_exact(index, monkeypatch, create_again)


@pytest.mark.parametrize("full", [False, True])
def test_an_alias_that_moves_is_not_listed_as_empty(world, opensearch_url, monkeypatch, full):
    index = Index(world, opensearch_url)
    index.call("DELETE", f"/{index.shared}")
    for suffix, aliases in (("_1", [index.shared]), ("_2", [])):
        index.create(suffix, aliases=aliases, number_of_shards=1)
        index.put(*"abcd", suffix=suffix)
    index.list()

    def move():
        old, new = ({"index": index.shared + suffix, "alias": index.shared} for suffix in ("_1", "_2"))
        index.call("POST", "/_aliases", {"actions": [{"remove": old}, {"add": new}]})

    fails_and_then_is_exact(index, monkeypatch, move, full=full)
