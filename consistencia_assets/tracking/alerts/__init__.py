"""Alerts. Each piece of news about a layer or a job is sent once, by whichever run, tick or sensor first sees it.

`send_alerts` in sending.py takes these steps:

1. facts.py reads the runs and gaps, and ledger.py reads what earlier alerts have reported (memory.py).
2. news.py gives both to the rules in rules.py and outages.py, which return the changes that are news.
3. messages.py puts the changes into words, and outbox.py delivers them.
4. ledger.py saves what has now been reported.
"""
