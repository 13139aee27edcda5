import ast

import pytest

import tfgan_restart
from tests.helpers import ROOT

BASE = {"optim", "models", "data", "metrics"}
MAY_NOT_IMPORT = {name: (BASE - {name}) | {"runs", "studies", "cli"} for name in sorted(BASE)}
MAY_NOT_IMPORT |= {"runs": {"studies", "cli"}, "studies": {"cli"}}


@pytest.mark.parametrize(("package", "forbidden"), MAY_NOT_IMPORT.items())
def test_imports_go_one_way(package, forbidden):
    nodes = [
        n for path in (ROOT / "tfgan_restart" / package).glob("*.py") for n in ast.walk(ast.parse(path.read_text()))
    ]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert not {name.split(".")[1] for name in modules if name.startswith("tfgan_restart.")} & forbidden


def test_every_public_name_loads():
    assert [getattr(tfgan_restart, name).__name__ for name in tfgan_restart.__all__] == tfgan_restart.__all__
