"""The findings of a run of the layer `items` that chose its own RFCs. They also say which RFCs the run left out.

Such a run may make only `max_requests` requests to Syntage, so the RFCs take turns. Its *share* is those that it takes.
"""

from collections.abc import Collection
from dataclasses import dataclass

from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.items.rotation import Share
from consistencia_assets.warehouse.interface import Row

# The `estado` (state) of an RFC that needs more requests than any one run may make.
TOO_LARGE = "demasiado_grande"
_MOST_NAMED = 15


@dataclass(frozen=True, kw_only=True)
class ShareFindings(InvoiceFindings):
    # The RFCs that the run covered, those that it left out, and the requests that it made.
    share: Share

    def coverage(self, timezone: str) -> str:
        """Sentences on which RFCs the run covered, and which it left out for each reason."""
        share = self.share
        requests = f"in {share.requests:,} of at most {share.max_requests:,} requests"
        left_out = {
            "Left for later runs": share.waiting,
            "Too large for any run": share.too_large,
            "Left out as acknowledged": share.acknowledged,
        }
        others = [f"{why}: {_named(rfcs)}." for why, rfcs in left_out.items() if rfcs]
        return " ".join([f"Covered: the whole history of {_named(share.covered)}, {requests}.", *others])

    @property
    def not_compared(self) -> list[Row]:
        """The `rfc`, `estado` and `error` of each RFC that has no result, including those too large for any run."""
        why = {rfc: self._too_large(rfc) for rfc in self.share.too_large}
        too_large = [{"rfc": rfc, "estado": TOO_LARGE, "error": why[rfc], "safe_error": why[rfc]} for rfc in why]
        return [*super().not_compared, *too_large]

    def _too_large(self, rfc: str) -> str:
        """A sentence on how many requests the RFC needs."""
        listing, overhead = self.share.too_large[rfc], self.share.overhead[rfc]
        return (
            f"It needs max_requests of at least {listing + overhead:,}, which is {self.share.max_requests:,} now:"
            f" {listing:,} to list it, and {overhead:,} to find and count RFCs"
        )

    def as_json(self, timezone: str) -> Row:
        """The part of the run's JSON output that says which RFCs it covered, and what it left out."""
        share = self.share
        left_out = {"waiting": share.waiting, "too_large": share.too_large, "acknowledged": share.acknowledged}
        return {"covered": list(share.covered), "left_out": left_out, **super().as_json(timezone)}


def _named(rfcs: Collection[str]) -> str:
    more = f" and {len(rfcs) - _MOST_NAMED:,} more" if len(rfcs) > _MOST_NAMED else ""
    return f"{count_of(len(rfcs), 'RFC')} ({', '.join(list(rfcs)[:_MOST_NAMED])}{more})"
