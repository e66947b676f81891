# SPDX-License-Identifier: Apache-2.0
# Delphes' energy flow: tracks, and what each calorimeter sees beyond them. See common.tcl.

set tracks HCal/tracks
set photons ECal/photons
set neutralHadrons HCal/neutralHadrons
set allTowers Towers/towers
source common.tcl

set ExecutionPath {
  Propagator Charged Found Tracker ECal HCal Towers TrueElectrons MarkedElectrons TreeWriter
}

module SimpleCalorimeter ECal {
  set ParticleInputArray Propagator/particles
  set TrackInputArray Tracker/tracks
  set TowerOutputArray towers
  set EFlowTrackOutputArray tracks
  set EFlowTowerOutputArray photons
  set IsEcal true
  set EnergyMin 0.1
  set EnergySignificanceMin 1.0
  set SmearTowerCenter true
  set EtaPhiBins [towers $::ecal]
  set ResolutionFormula [resolution $::ecal]
  set EnergyFraction [shares 0]
}

module SimpleCalorimeter HCal {
  set ParticleInputArray Propagator/particles
  set TrackInputArray ECal/tracks
  set TowerOutputArray towers
  set EFlowTrackOutputArray tracks
  set EFlowTowerOutputArray neutralHadrons
  set IsEcal false
  set EnergyMin 0.5
  set EnergySignificanceMin 1.0
  set SmearTowerCenter true
  set EtaPhiBins [towers $::hcal]
  set ResolutionFormula [resolution $::hcal]
  set EnergyFraction {0 1 11 0 22 0 12 0 13 0 14 0 16 0}
}

module Merger Towers {
  add InputArray ECal/towers HCal/towers
  set OutputArray towers
}
