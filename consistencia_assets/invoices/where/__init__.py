"""`where`: what each system has of one invoice, and the gaps that it has had. Start with trace.py.

An invoice has a uuid, which is its tax id, and for each of its parties that is a client, an id in Syntage. The log has
both. The index is asked by uuid, and Syntage and the model can be asked only by id.
"""
