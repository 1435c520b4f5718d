"""A made-up world for `consistencia demo` and the tests: Syntage, the pipeline and the index."""
