# SPDX-License-Identifier: Apache-2.0
# What our detectors share. A card sets these, and then sources this file:
#   field, radius, halfLength    tesla and metres
#   tracking                     rows of: eta from, to, least pT, efficiency, a, b in dp/p = a (+) b p
#   ecal, hcal                   rows of: eta from, to, eta bins, phi bins, stochastic term,
#                                constant term, noise in GeV

proc region {row} { return "(eta > [lindex $row 0] && eta <= [lindex $row 1])" }

set efficiency 0
set momentumResolution 0
foreach row $tracking {
  set efficiency "$efficiency + [region $row] * (pt > [lindex $row 2]) * [lindex $row 3]"
  set spread "sqrt([lindex $row 4]^2 + ([lindex $row 5] * pt * cosh(eta))^2)"
  set momentumResolution "$momentumResolution + [region $row] * $spread"
}

# A calorimeter's resolution in GeV.
proc resolution {rows} {
  set formula 0
  foreach row $rows {
    set spread "[lindex $row 4]^2 * energy + ([lindex $row 5] * energy)^2 + [lindex $row 6]^2"
    set formula "$formula + [region $row] * sqrt($spread)"
  }
  return $formula
}

# A calorimeter's towers. Delphes files the edges in phi under a ring's upper edge in eta.
proc towers {rows} {
  set edges [list [lindex [lindex $rows 0] 0] {-3.141592653589793 3.141592653589793}]
  foreach row $rows {
    set ring {}
    for {set i 0} {$i <= [lindex $row 3]} {incr i} {
      lappend ring [expr {3.141592653589793 * (2.0 * $i / [lindex $row 3] - 1)}]
    }
    set step [expr {double([lindex $row 1] - [lindex $row 0]) / [lindex $row 2]}]
    for {set i 1} {$i < [lindex $row 2]} {incr i} {
      lappend edges [expr {[lindex $row 0] + $i * $step}] $ring
    }
    lappend edges [lindex $row 1] $ring
  }
  return $edges
}

# The share of a particle's energy in the ECAL. PDG code 0 stands for all that are not listed.
proc shares {hadron} { return "0 $hadron 11 1 22 1 12 0 13 0 14 0 16 0" }

module ParticlePropagator Propagator {
  set InputArray Delphes/stableParticles
  set OutputArray particles
  set ChargedHadronOutputArray chargedHadrons
  set ElectronOutputArray electrons
  set MuonOutputArray muons
  set Radius $::radius
  set HalfLength $::halfLength
  set Bz $::field
}

module Merger Charged {
  add InputArray Propagator/chargedHadrons Propagator/electrons Propagator/muons
  set OutputArray tracks
}

module Efficiency Found {
  set InputArray Charged/tracks
  set OutputArray tracks
  set EfficiencyFormula $::efficiency
}

if {[catch {set layers}]} {
  module MomentumSmearing Tracker {
    set InputArray Found/tracks
    set OutputArray tracks
    set ResolutionFormula $::momentumResolution
  }
}

module PdgCodeFilter TrueElectrons {
  set InputArray $::tracks
  set OutputArray electrons
  set Invert true
  add PdgCode 11 -11
}

module Efficiency MarkedElectrons {
  set InputArray TrueElectrons/electrons
  set OutputArray electrons
  set EfficiencyFormula {0.85 * (pt > 0.5)}
}

module TreeWriter TreeWriter {
  add Branch Delphes/allParticles Particle GenParticle
  add Branch $::tracks EFlowTrack Track
  add Branch $::photons EFlowPhoton Tower
  add Branch $::neutralHadrons EFlowNeutralHadron Tower
  add Branch $::allTowers Tower Tower
  add Branch MarkedElectrons/electrons Electron Electron
}
