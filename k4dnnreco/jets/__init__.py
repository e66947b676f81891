# SPDX-License-Identifier: Apache-2.0
"""Jet clustering and flavour tagging."""
