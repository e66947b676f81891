# SPDX-License-Identifier: Apache-2.0
"""Particle flow: from DDSim's hits to its inputs, and measuring its results."""
