# SPDX-License-Identifier: Apache-2.0
"""Sample generation and training. Nothing that reconstructs imports this."""
