"""Feeds that load the CSV and xlsx files which people mail. docs/reference/mail.md has the rules.

Each mail is downloaded once. Two tables beside the copy keep what was read: the *journal* says what became of each mail
and file, and the *kept rows* are the rows of those files. The copy is built from those two, and proved against them.

A load has three steps: `intake.py` downloads the new mail, `judging.py` decides which files count, and `loading.py`
writes the result. In the copy, `_hash` names a row's file, and `_row` is its line in that file.
"""
