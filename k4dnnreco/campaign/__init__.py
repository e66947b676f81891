# SPDX-License-Identifier: Apache-2.0
"""One options file over many inputs, on Dask."""
