"""How results and messages are shown in Dagster's UI."""
