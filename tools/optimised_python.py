"""Give .venv conda-forge's build of its Python, if its own was compiled without optimisation, as pyenv's is.

That takes about a fifth off the time that the tests spend in Python. The version is the same, so the
installed packages stay.
"""

import asyncio
import subprocess
import sysconfig

from install_programs import ROOT, install_into

VENV = ROOT / ".venv"

if __name__ == "__main__" and "--enable-optimizations" not in sysconfig.get_config_var("CONFIG_ARGS"):
    prefix, version = VENV / "optimised-python", sysconfig.get_python_version()
    asyncio.run(install_into(prefix, [f"python={version}"]))
    for name in ("python", "python3", f"python{version}"):
        (VENV / "bin" / name).unlink()
    subprocess.run([prefix / "bin" / "python", "-m", "venv", "--without-pip", VENV], check=True)
