# SPDX-License-Identifier: Apache-2.0
# ePIC, near the EIC Yellow Report's resolutions, with the particles that EICrecon's
# ReconstructedParticles hold: tracks, and the ECAL clusters of particles that have no track.
# There is no HCAL, so a neutral hadron counts only with what it leaves in the ECAL.
# common.tcl names the columns.

set field 1.7
set radius 0.83
set halfLength 1.9

set tracking {
  {-3.5 -2.5 0.15 0.93 0.030 0.0010}
  {-2.5 -1.0 0.15 0.96 0.010 0.0005}
  {-1.0  1.0 0.20 0.96 0.005 0.0005}
  { 1.0  2.5 0.15 0.96 0.010 0.0005}
  { 2.5  3.5 0.15 0.93 0.025 0.0010}
}

set ecal {
  {-3.5 -1.7 36 126 0.025 0.01 0.005}
  {-1.7  1.4 62 126 0.06  0.01 0.01}
  { 1.4  3.5 42 126 0.11  0.02 0.015}
}

set tracks Angles/tracks
set photons Neutrals/towers
set neutralHadrons Nothing/none
set allTowers ECal/towers
source common.tcl

set ExecutionPath {
  Propagator Charged Found Tracker Angles Nothing Electromagnetic Hadrons HadronShowers Showers
  Matching ECal Neutrals TrueElectrons MarkedElectrons TreeWriter
}

# Scattering in the beam pipe, and the divergence of the beams.
module AngularSmearing Angles {
  set InputArray Tracker/tracks
  set OutputArray tracks
  set EtaResolutionFormula {sqrt((0.002 / pt)^2 + (0.0003 * cosh(eta))^2)}
  set PhiResolutionFormula $EtaResolutionFormula
}

module Merger Nothing {
  set OutputArray none
}

module PdgCodeFilter Electromagnetic {
  set InputArray Propagator/particles
  set OutputArray particles
  set Invert true
  add PdgCode 11 -11 22
}

module PdgCodeFilter Hadrons {
  set InputArray Propagator/particles
  set OutputArray particles
  add PdgCode 11 -11 22
}

# A hadron leaves 30 +- 24 % of its energy in an ECAL of about one interaction length.
module EnergySmearing HadronShowers {
  set InputArray Hadrons/particles
  set OutputArray particles
  set ResolutionFormula {0.8 * energy}
}

module Merger Showers {
  add InputArray Electromagnetic/particles HadronShowers/particles
  set OutputArray particles
}

# EICrecon gives a cluster to the track of the same true particle.
module UniqueObjectFinder Matching {
  set UseUniqueID false
  add InputArray Angles/tracks tracks Showers/particles untracked
}

# Only their towers are used, but Delphes 3.5.1 crashes in a calorimeter without tracks.
foreach {name input} {ECal Showers/particles Neutrals Matching/untracked} {
  module SimpleCalorimeter $name {
    set ParticleInputArray $::input
    set TrackInputArray Angles/tracks
    set TowerOutputArray towers
    set EFlowTrackOutputArray tracks
    set EFlowTowerOutputArray clusters
    set IsEcal true
    set EnergyMin 0.1
    set EnergySignificanceMin 0
    set SmearTowerCenter true
    set EtaPhiBins [towers $::ecal]
    set ResolutionFormula [resolution $::ecal]
    set EnergyFraction [shares 0.3]
  }
}
