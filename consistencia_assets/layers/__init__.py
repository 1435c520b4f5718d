"""The comparisons. Each layer has its own SQL; all share one life cycle."""
