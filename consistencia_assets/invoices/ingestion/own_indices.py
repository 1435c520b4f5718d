"""Which index is each RFC's own, as pieces of SQL.

A few large RFCs have a dedicated index, `invoices-<rfc>`. For every other RFC, its own index is the shared one. The
*owner* of an index is that RFC, or '' for the shared index. `layout.owners` gives each owner's index or alias, and
`layout.names` the indices behind such a name.
"""

from dataclasses import dataclass

from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, sql_file


@dataclass(frozen=True)
class OwnIndices:
    layout: Layout

    @property
    def dedicated_rfcs(self) -> list[str]:
        return [rfc for rfc in self.layout.owners if rfc]

    @property
    def owner(self) -> Fragment:
        """An expression that identifies the own index of a row's `rfc`: that RFC itself, or '' for the shared index."""
        return fragment("IF(rfc IN UNNEST({{ rfcs }}), rfc, '')", rfcs=self.dedicated_rfcs)

    @property
    def by_owner(self) -> Query:
        """A row for each own index, with `index_name` and with `own_index`: its RFC, or '' for the shared index.

        An RFC has several rows if its alias has several indices.
        """
        layout = self.layout
        return sql_file(
            "invoices/ingestion/owned_indices.sql",
            # A parameter can only be a list of texts. A slash joins the two parts, since no index's name has one.
            owned=[f"{owner}/{index}" for owner, name in layout.owners.items() for index in layout.names[name]],
            with_updatedat=[name for name, index in layout.mapped.items() if index.has_updatedat],
            with_uuid_ids=[name for name, index in layout.mapped.items() if index.ids_are_uuids],
        )

    def of_rfcs_in(self, rows: Relation) -> Query:
        """A row for each RFC of these rows and each of its own indices."""
        return sql_file("invoices/ingestion/own_indices.sql", rows=rows, owner=self.owner, by_owner=self.by_owner)

    @property
    def is_in_an_accepted_index(self) -> Fragment:
        """A condition that is false for a `document` in another RFC's dedicated index, where nobody looks for it.

        The query must have left-joined `of_rfcs_in` to the document as `own`.
        """
        template = "(own.rfc IS NOT NULL OR document.index_name NOT IN UNNEST({{ dedicated }}))"
        return fragment(template, dedicated=list(self.layout.exclusive))
