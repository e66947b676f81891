# SPDX-License-Identifier: Apache-2.0
"""Options files for `k4run` and `k4dnnreco run`."""
