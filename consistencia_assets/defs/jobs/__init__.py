"""The jobs that materialize no asset: repairs, acknowledgements and housekeeping."""
