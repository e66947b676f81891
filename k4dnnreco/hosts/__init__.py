# SPDX-License-Identifier: Apache-2.0
"""The two programs that run an options file: `k4dnnreco run` and `k4run`."""
