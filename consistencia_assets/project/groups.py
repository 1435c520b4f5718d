"""Reads the groups that a person has named with --group, which for invoices is also called --rfc."""

import unicodedata
from collections.abc import Sequence

from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.tracking.layers.layer import Layer


def typed_groups(layers: Sequence[Layer], typed: Sequence[str]) -> tuple[str, ...]:
    """The groups as the ledgers store them. They are RFCs if any of the layers is an invoice layer.

    A value of a comparison's `group_by` keeps its letter case, its commas and its spaces.
    """
    if any(layer.public_group_noun for layer in layers):
        return typed_rfcs(typed)
    return tuple(dict.fromkeys(unicodedata.normalize("NFC", group) for group in typed))
