# SPDX-License-Identifier: Apache-2.0
"""Running under `k4run`. Importing a module here needs Gaudi and k4FWCore."""
