"""Makes a command compare digests, which the product does only for a large table behind a slow link."""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from unittest.mock import patch

from consistencia_assets.compare.tables import digests
from consistencia_assets.systems.sql import summing


@dataclass
class Digests:
    # Changes can cancel out only within a bucket, and the campaign cannot tell which bucket a key is in.
    in_one_bucket: bool = False
    # Called once, when both sides have been summed and the unequal buckets are yet to be read.
    after_the_sums: Callable | None = None
    were_compared: bool = False

    @contextmanager
    def in_use(self):
        digesting, sum_both = digests._digesting, digests._sum_both

        def choose_buckets(*arguments):
            chosen = digesting(*arguments)
            return (
                {side: replace(how, bucket_count=1) for side, how in chosen.items()} if self.in_one_bucket else chosen
            )

        def sum_and_act(*arguments):
            sums = sum_both(*arguments)
            if self.after_the_sums and not self.were_compared:
                self.after_the_sums()
            self.were_compared = True
            return sums

        with (
            patch.multiple(digests, MIN_ROWS=0, _digesting=choose_buckets, _sum_both=sum_and_act),
            patch.object(summing, "FAST_LINK_BYTES_PER_SECOND", 10**15),
        ):
            yield
