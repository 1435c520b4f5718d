"""What `investigate` shows of invoices, and the report of an incident.

presenter.py describes the gaps of the invoice layers on the terminal, with likely_cause.py and histograms.py. For a
report, story.py works out the figures, with money.py, detection.py and coverage.py. sentences.py and tables.py put them
in one language, and terminal.py, page.py and workbook.py lay them out.
"""
