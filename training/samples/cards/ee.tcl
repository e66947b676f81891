# SPDX-License-Identifier: Apache-2.0
# What ILD and CLD share. A card sets field, radius, halfLength, ecal and hcal as for common.tcl, and
# these in the place of its tracking table:
#   barrels    rows of: radius, half length, share of X0, resolutions across and along, in mm
#   discs      rows of: |z|, inner and outer radius, share of X0, and the two resolutions
#   fewestHits the measurements that make a track, two in each layer
# A resolution of 0 marks dead material. `generate` reads the barrels too, for what happens in them.

proc metres {mm} { return [expr {$mm * 1e-3}] }

proc layer {type from to at share across along} {
  set thickness [expr {$share * 0.0937}]
  set rest [expr {$across > 0 ? "2 0 1.5708 [metres $across] [metres $along] 1" : "0 0 0 0 0 0"}]
  return "$type L [metres $from] [metres $to] [metres $at] $thickness 0.0937 $rest\n"
}

set layers ""
foreach {r length share across along} [join $barrels] {
  set layers "$layers[layer 1 -$length $length $r $share $across $along]"
}
foreach {z inner outer share across along} [join $discs] {
  foreach side [list -$z $z] {
    set layers "$layers[layer 2 $inner $outer $side $share $across $along]"
  }
}

set tracking {{-2.8 2.8 0.1 0.995 0 0}}
source energy_flow.tcl
set ExecutionPath {
  Propagator Charged Found Tracker ECal HCal
  TrueElectrons MarkedElectrons TrueMuons MarkedMuons Hadrons AsElectrons AsMuons Electrons Muons
  TreeWriter
}

module TrackCovariance Tracker {
  set InputArray Found/tracks
  set OutputArray tracks
  set Bz $::field
  set NMinHits $::fewestHits
  set DetectorGeometry $::layers
}

module PdgCodeFilter TrueMuons {
  set InputArray $::tracks
  set OutputArray muons
  set Invert true
  add PdgCode 13 -13
}

module PdgCodeFilter Hadrons {
  set InputArray $::tracks
  set OutputArray hadrons
  add PdgCode 11 -11 13 -13
}

module Efficiency MarkedMuons {
  set InputArray TrueMuons/muons
  set OutputArray muons
  set EfficiencyFormula {0.93 * (energy > 3) + 0.3 * (energy > 2) * (energy <= 3)}
}

module Efficiency AsElectrons {
  set InputArray Hadrons/hadrons
  set OutputArray tracks
  set EfficiencyFormula {0.005}
}

module Efficiency AsMuons {
  set InputArray Hadrons/hadrons
  set OutputArray tracks
  set EfficiencyFormula {0.005 * (energy > 2)}
}

module Merger Electrons {
  add InputArray MarkedElectrons/electrons AsElectrons/tracks
  set OutputArray electrons
}

module Merger Muons {
  add InputArray MarkedMuons/muons AsMuons/tracks
  set OutputArray muons
}

set TreeWriter::Branch {
  Delphes/allParticles Particle GenParticle
  HCal/tracks EFlowTrack Track
  ECal/photons EFlowPhoton Tower
  HCal/neutralHadrons EFlowNeutralHadron Tower
  Electrons/electrons Electron Electron
  Muons/muons Muon Muon
}
