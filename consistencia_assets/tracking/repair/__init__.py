"""Repairs the gaps of any layer that has a `Route`. Start with `Repair`, in repair.py.

A repair asks whatever writes the copy, called the pipeline here, to write a record again. Each request is a *message*,
each message for a gap is an *attempt*, and one round of sending is a *pass*. A pass plans what to send, looks the gaps
up again, sends a few canaries, and sends the rest once the canaries have arrived. Sending closes no gap: only a later
lookup that finds the record does.

The ledgers call a record's group `rfc` and its key `clave`. Their columns `uuid` and `id` hold further names of the
record, in the layers that have any.
"""
