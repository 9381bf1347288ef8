"""What import-linter's contracts cannot say about the package's imports."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph(
        "bladeray",
        include_external_packages=True,
        exclude_type_checking_imports=True,
        cache_dir=None,
    )


def test_no_module_imports_itself_through_others(graph):
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert {*TopologicalSorter(imports).static_order()} == graph.modules  # Raises on a cycle.


def test_one_module_uses_rays_private_api_and_none_uses_mocks(graph):
    private = re.compile(r"\bray(\.\w+)*\._\w|\bray\.experimental")
    sources = (Path(__file__).parents[1] / "bladeray").rglob("*.py")
    assert [x.name for x in sources if private.search(x.read_text("utf-8"))] == ["ray_internals.py"]
    assert "unittest" not in graph.modules


def test_every_module_in_distributed_imports_ray(graph):
    modules = {
        x for x in graph.find_descendants("bladeray.distributed") if not graph.find_children(x)
    }
    assert modules == graph.find_modules_that_directly_import("ray")
