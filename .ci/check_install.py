"""Fail unless the package is imported from under the given prefix, with its models, launch files and configuration."""

import sys
from pathlib import Path

from skimage import data

import ddcrp_proposals_ros

checkout, prefix = Path(__file__).resolve().parents[1], Path(sys.argv[1]).resolve()
package = Path(ddcrp_proposals_ros.__file__).resolve().parent
assert package.is_relative_to(prefix), f"imported from {package}"

share_directory = next(prefix.glob(f"**/share/{package.name}/package.xml")).parent
for source, installed, pattern in (
    (checkout / package.name, package, "**/*.py"),
    (checkout / package.name, package, "models/*"),
    (checkout, share_directory, "launch/*.py"),
    (checkout, share_directory, "config/*"),
):
    for file in source.glob(pattern):
        assert (installed / file.relative_to(source)).exists(), f"{file} was not installed"

for preset in ("default", "paper"):
    assert len(ddcrp_proposals_ros.Proposer(preset=preset).propose(data.coffee())), f"{preset} proposed nothing"
