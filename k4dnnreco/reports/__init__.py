# SPDX-License-Identifier: Apache-2.0
"""Performance reports, as HTML and JSON."""
