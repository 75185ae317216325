import ast
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_imports_point_down_the_documented_list():
    table = (ROOT / "docs/architecture.md").read_text().split("## Layout")[1].split("##")[0]
    order = re.findall(r"`(\w+)(?:/|\.py)`", table)
    checked = 0
    for path in (ROOT / "edge_enhance").rglob("*.py"):
        parts = path.relative_to(ROOT / "edge_enhance").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts) and node.module and parts[0] in order:
                assert order.index(node.module.split(".")[0]) >= order.index(parts[0]), path
                checked += 1
    assert checked > 50


def test_the_python_manual_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1], names)
    assert names["bright"].mean() > 12
