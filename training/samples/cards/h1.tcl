# SPDX-License-Identifier: Apache-2.0
# H1 at HERA, from its published resolutions: the central and forward trackers, the liquid-argon
# calorimeter and, backward, the SpaCal. common.tcl names the columns.

set field 1.16
set radius 1.05
set halfLength 2.2

set tracking {
  {-2.0 -1.5 0.15 0.90 0.03  0.0020}
  {-1.5  1.5 0.12 0.98 0.015 0.0015}
  { 1.5  2.0 0.15 0.90 0.03  0.0020}
  { 2.0  2.8 0.20 0.60 0.10  0.0100}
}

set ecal {
  {-3.95 -1.45 25 64 0.07 0.01 0.02}
  {-1.45  3.35 60 96 0.11 0.01 0.03}
}

set hcal {
  {-3.95 -1.45 12 32 0.56 0.07 0.05}
  {-1.45  3.35 40 64 0.50 0.02 0.05}
}

source energy_flow.tcl
