# SPDX-License-Identifier: Apache-2.0
"""The recipe for key4hep-spack, as packages/k4dnnreco/package.py.

It names no source address yet, so build a clone with `spack dev-build k4dnnreco@main`.
"""

from spack.pkg.k4.key4hep_stack import Key4hepPackage

from spack.package import CMakePackage, depends_on, license, version


class K4dnnreco(CMakePackage, Key4hepPackage):
    """Deep-learning reconstruction for Key4hep and EDM4hep."""

    license("Apache-2.0")
    version("main")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("edm4hep@1:")
    depends_on("gaudi")
    depends_on("k4fwcore@1.7:")
    depends_on("podio@1.7:")
    depends_on("python@3.12:")
    depends_on("root +python")

    # The Python packages fastjet and deflate, of cmake/requirements.txt, are left to pip.
    for name in ("aiohttp", "awkward@2.6:", "fsspec", "mmh3", "numba@0.60:", "numpy@1.26:", "onnx"):
        depends_on(f"py-{name}", type="run")
    for name in ("matplotlib@3.7:", "onnxruntime@1.18:", "requests", "tqdm", "uproot@5.7:"):
        depends_on(f"py-{name}", type="run")
    for name in ("cryptography", "dask-jobqueue", "distributed"):
        depends_on(f"py-{name}", type="run")
    depends_on("py-hypothesis", type="test")
    depends_on("py-pytest", type="test")

    def cmake_args(self):
        return [
            self.define("CMAKE_CXX_STANDARD", self.spec["root"].variants["cxxstd"].value),
            self.define("CMAKE_INSTALL_LIBDIR", "lib"),
            self.define("BUILD_TESTING", self.run_tests),
        ]

    def setup_run_environment(self, env):
        env.prepend_path("PYTHONPATH", self.prefix.python)
        env.prepend_path("LD_LIBRARY_PATH", self.prefix.lib)
        env.prepend_path("GAUDI_PLUGIN_PATH", self.prefix.lib)
