# SPDX-License-Identifier: Apache-2.0
"""Reading dumped ntuples, for training and for reports."""
