# SPDX-License-Identifier: Apache-2.0
"""Training particle flow, in torch."""
