"""Compiles truetick/compiled: python build_module.py FOLDER leaves the module in FOLDER/truetick/compiled.

CFLAGS and LDFLAGS apply as usual. It needs Cython, numpy and setuptools, which pyproject.toml asks for.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

from truetick.compiled import sources_checksum

PACKAGE = Path("truetick", "compiled")
# A fused multiply-add rounds differently from the two operations that Python does, so it must not be used.
FLAGS = ["-ffp-contract=off", "-fwrapv", "-fno-math-errno", "-fno-plt", "-g0"]
if "-O" not in os.environ.get("CFLAGS", ""):
    FLAGS += ["-O2", "-ftree-vectorize"]
if sys.platform == "win32":
    FLAGS = ["/fp:precise"]


def build(extensions: list[Extension]) -> None:
    setup(script_args=["--quiet", "build_ext", "--inplace"], ext_modules=extensions, packages=[])


def main(folder: Path) -> None:
    # Building in a copy keeps the checkout clean, and keeps its path out of the module's tracebacks.
    only_sources = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(
        Path(__file__).parent / PACKAGE, folder / PACKAGE, ignore=only_sources, dirs_exist_ok=True
    )
    os.chdir(folder)

    # Cython takes a while, so first see whether there is a compiler and whether Python has its headers.
    Path("probe.c").write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n")
    build([Extension("probe", ["probe.c"])])

    module = Extension(
        "truetick.compiled._twins",
        [(PACKAGE / "_twins.pyx").as_posix()],
        include_dirs=[np.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("TRUETICK_SOURCES_CHECKSUM", f"{sources_checksum()}UL"),
        ],
        extra_compile_args=FLAGS,
    )
    build(cythonize([module], quiet=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
