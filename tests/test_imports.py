"""The import rules hold for imports that only a type checker sees too, so none of those can hide a cycle."""

import tomllib
from pathlib import Path

import grimp


def test_no_import_of_a_type_goes_upward():
    contracts = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = [set(row.split(" | ")) for row in contracts["contracts"][0]["layers"]]
    graph = grimp.build_graph("graft", exclude_type_checking_imports=False, cache_dir=None)
    assert graph.find_illegal_dependencies_for_layers(layers, containers={"graft"}) == set()
