"""The command line, with the index's listing read from a Parquet file in place of a server."""

import sys

import pyarrow.parquet as pq

from consistencia_assets.cli.app import main
from consistencia_assets.invoices.index import documents as reading

if __name__ == "__main__":
    listing = pq.ParquetFile(sys.argv.pop(1), pre_buffer=False)
    reading.list_window = lambda *_: (batch.cast(reading.DOCUMENTS.arrow) for batch in listing.iter_batches(10_000))
    main()
