# SPDX-License-Identifier: Apache-2.0
"""Reading and writing files. Old layouts become today's EDM4hep here, and nowhere else."""
