"""Print pip constraints that pin each dependency to the least version in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = list(project["dependencies"])
for extra in project["optional-dependencies"].values():
    requirements += extra
least = dict(re.findall(r"^([\w-]+)(?:\[.*\])?>=([\d.]+)$", "\n".join(requirements), re.MULTILINE))

# The licence in an older wheel expires sooner, which is no fault of the code.
del least["gurobipy"]
# Several of the least versions have no wheel for a later Python.
if project["requires-python"] != f">={sys.version_info.major}.{sys.version_info.minor}":
    least = {"scikit-learn": least["scikit-learn"]}

for name, version in least.items():
    print(f"{name}=={version}")
