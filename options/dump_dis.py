# SPDX-License-Identifier: Apache-2.0
"""Write each DIS event's measurement and true kinematics to a flat ntuple."""

from k4dnnreco import DISDump, Job

Job().schedule([DISDump()], write_events=False)
