"""Access to the manual's pages and code examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def read_code_blocks(page_name, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page_name).read_text(), re.DOTALL)


def run_examples(page_name, **namespace):
    """Run a page's Python blocks in sequence and return their globals. `namespace` supplies the page's placeholders."""
    for block in read_code_blocks(page_name):
        exec(block, namespace)
    return namespace
