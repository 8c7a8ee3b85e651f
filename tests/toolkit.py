"""Where the build found the CUDA toolkit."""

import re
from pathlib import Path

from harness import BUILD


def toolkit_path(variable):
    cache = (BUILD / "CMakeCache.txt").read_text()
    return Path(re.search(rf"^{variable}:\w+=(.*)$", cache, re.M)[1])
