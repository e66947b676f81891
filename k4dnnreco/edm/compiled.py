# SPDX-License-Identifier: Apache-2.0
"""The decorator of our numba loops. They are cached on disk, and divide by zero as numpy does."""

import numba

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
