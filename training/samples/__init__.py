# SPDX-License-Identifier: Apache-2.0
"""Generating samples with real simulators."""
