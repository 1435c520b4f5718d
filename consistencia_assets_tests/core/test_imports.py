"""No module imports itself through others, not even inside a function or only for its types."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("consistencia_assets", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # Importing a module first runs the `__init__.py` of each folder that it is in.
    for module, imported in imports.items():
        if "." in module:
            imported.add(module.rpartition(".")[0])
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail(f"These import each other: {' <- '.join(error.args[1])}")
