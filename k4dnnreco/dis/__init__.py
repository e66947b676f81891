# SPDX-License-Identifier: Apache-2.0
"""The kinematics of neutral-current deep inelastic scattering."""
