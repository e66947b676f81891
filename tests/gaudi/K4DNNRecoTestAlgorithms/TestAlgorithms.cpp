// SPDX-License-Identifier: Apache-2.0
// C++ algorithms to stand before and after ours.

#include <Gaudi/Algorithm.h>
#include <edm4hep/ParticleIDCollection.h>
#include <edm4hep/RecDqdxCollection.h>
#include <edm4hep/ReconstructedParticleCollection.h>
#include <edm4hep/TrackCollection.h>
#include <edm4hep/utils/ParticleIDUtils.h>
#include <k4FWCore/DataHandle.h>
#include <k4FWCore/MetadataUtils.h>
#include <k4FWCore/Transformer.h>
#include <podio/UserDataCollection.h>

using Particles = edm4hep::ReconstructedParticleCollection;
using Numbers = podio::UserDataCollection<float>;

/// Copies the particles, pointing them at copies of their tracks. All are new, so none has an ID.
struct K4DNNRecoTestCopier final
    : k4FWCore::MultiTransformer<std::tuple<Particles, edm4hep::TrackCollection, edm4hep::RecDqdxCollection>(
          const Particles&, const edm4hep::RecDqdxCollection&)> {
  K4DNNRecoTestCopier(const std::string& name, ISvcLocator* locator)
      : MultiTransformer(name, locator,
                         {KeyValue("Particles", "ReconstructedParticles"), KeyValue("DNdx", "EFlowTrack_dNdx")},
                         {KeyValue("NewParticles", "CopiedParticles"), KeyValue("NewTracks", "CopiedTracks"),
                          KeyValue("NewDNdx", "CopiedDNdx")}) {}

  StatusCode initialize() override {
    k4FWCore::putCollectionParameter("CopiedTracks", "Origin", std::string("copier"), this);
    return StatusCode::SUCCESS;
  }

  std::tuple<Particles, edm4hep::TrackCollection, edm4hep::RecDqdxCollection>
  operator()(const Particles& input, const edm4hep::RecDqdxCollection& counts) const override {
    Particles particles;
    edm4hep::TrackCollection tracks;
    edm4hep::RecDqdxCollection dndx;
    for (const auto& old : input) {
      auto particle = old.clone(/*cloneRelations*/ false);
      for (const auto& cluster : old.getClusters()) {
        particle.addToClusters(cluster);
      }
      for (const auto& oldTrack : old.getTracks()) {
        auto track = oldTrack.clone();
        tracks.push_back(track);
        particle.addToTracks(track);
        auto count = counts[oldTrack.getObjectID().index].clone();
        count.setTrack(track);
        dndx.push_back(count);
      }
      particles.push_back(particle);
    }
    return {std::move(particles), std::move(tracks), std::move(dndx)};
  }
};
DECLARE_COMPONENT(K4DNNRecoTestCopier)

/// Finds each jet's b probability as an analysis would: by the tagger's and the parameter's name.
struct K4DNNRecoTestTagReader final
    : k4FWCore::Transformer<Numbers(const Particles&, const edm4hep::ParticleIDCollection&)> {
  K4DNNRecoTestTagReader(const std::string& name, ISvcLocator* locator)
      : Transformer(name, locator, {KeyValue("Jets", "DurhamJets"), KeyValue("Tags", "JetTags")},
                    KeyValue("Output", "BScores")) {}

  StatusCode initialize() override {
    m_meta = service<IMetadataSvc>("MetadataSvc")->get<edm4hep::utils::ParticleIDMeta>("JetTags").value();
    return StatusCode::SUCCESS;
  }

  Numbers operator()(const Particles& jets, const edm4hep::ParticleIDCollection& tags) const override {
    edm4hep::utils::PIDHandler handler;
    handler.addColl(tags, m_meta);
    const auto algorithm = handler.getAlgoType("ParTTagger").value();
    Numbers scores;
    for (const auto& jet : jets) {
      const auto tag = handler.getPID(jet, algorithm).value();
      scores.push_back(tag.getParameters(handler.getParamIndex(algorithm, "b").value()));
    }
    return scores;
  }

  edm4hep::utils::ParticleIDMeta m_meta;
};
DECLARE_COMPONENT(K4DNNRecoTestTagReader)

/// An algorithm of the older kind, whose DataHandle leaves a DataWrapper in the store.
struct K4DNNRecoTestHandleWriter final : Gaudi::Algorithm {
  using Algorithm::Algorithm;

  StatusCode execute(const EventContext&) const override {
    auto* particles = m_particles.createAndPut();
    for (const float sign : {1.f, -1.f}) {
      auto particle = particles->create();
      particle.setEnergy(4 + sign);
      particle.setMomentum({sign * (4 + sign), 0, 0});
    }
    return StatusCode::SUCCESS;
  }

  mutable k4FWCore::DataHandle<Particles> m_particles{"HandleParticles", Gaudi::DataHandle::Writer, this};
};
DECLARE_COMPONENT(K4DNNRecoTestHandleWriter)
