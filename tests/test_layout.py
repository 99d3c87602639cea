import ast
from collections import Counter
from pathlib import Path


def test_no_type_name_means_two_things():
    modules = (ast.parse(path.read_text("utf-8")) for path in (Path(__file__).parents[1] / "dxm2vts").rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
