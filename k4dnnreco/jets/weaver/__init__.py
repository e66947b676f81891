# SPDX-License-Identifier: Apache-2.0
"""Models that weaver exported, with the inputs of the program that they were trained for."""
