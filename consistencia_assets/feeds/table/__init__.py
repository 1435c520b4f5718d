"""What the feeds of a database table share, with a key or without: choosing its columns and staging its rows.

To *stage* rows is to read them from the source into a work table.
"""
