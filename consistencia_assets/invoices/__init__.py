"""The four invoice layers on the engine, and what is particular to them: Syntage, collisions, pruning, repair."""
