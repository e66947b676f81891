# SPDX-License-Identifier: Apache-2.0
"""The steps from an event to its clusters, which inference and training both run.

A network is a set of named stages, between which the neighbours are searched.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from k4dnnreco.edm.ragged import Array
from k4dnnreco.errors import RecoError
from k4dnnreco.pflow import event as columns
from k4dnnreco.pflow.condensation import condense, renumbered
from k4dnnreco.pflow.event import Event
from k4dnnreco.pflow.grouping import groups_of, links_of
from k4dnnreco.pflow.neighbours import nearest
from k4dnnreco.pflow.pairs import Contacts, candidates, contacts_of, pair_features
from k4dnnreco.pflow.reclustering import Queries
from k4dnnreco.pflow.showers import CENTRE, OUTWARDS, Showers, describe_tracks

Tensor = Any  #: a stage's output, of numpy or of torch

#: Models name the version of the features and stages that they were trained on.
INTERFACE = 2
METHODS = ("transformer", "gravnet")
LARGEST_DISTANCE = 1000
# How many showers with a track, heavy ones and light ones each looks at.
NODE_QUOTAS, CLUSTER_QUOTAS, CHOICE_QUOTAS = (3, 4, 4), (5, 4, 3), (3, 3, 1)


class Stages(Protocol):
    def run(self, stage: str, **inputs: Tensor) -> list[Tensor]: ...
    def array(self, output: Tensor) -> Array: ...


@dataclass(frozen=True)
class Settings:
    """What a model's card holds for these steps."""

    grouped: bool  #: or else every hit is a node, with the paper's inputs
    risk: float  #: GeV that a link may be expected to misplace
    blocks: int
    k: int
    t_beta: float
    t_d: float
    refinements: int
    latest_time: float  #: ns
    least_pt: float  #: GeV
    transformer: bool  #: whether that makes the last refinement

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) not in (field.type, *[int] * (field.type is float)) or not value >= 0:
                raise RecoError(f"{field.name} cannot be {value!r}")
        if not (0 < self.t_beta <= 1 and 0 < self.t_d <= LARGEST_DISTANCE and self.k):
            raise RecoError(f"t_beta and t_d must be above 0, and at most 1 and {LARGEST_DISTANCE}")

    def changed(self, t_beta: float, t_d: float, refinements: int, method: str) -> "Settings":
        """0, 0, -1 and "" keep these as they are."""
        if refinements > 0 and not self.refinements:
            raise RecoError("this model has no stage for refinements")
        if method == "transformer" and not (self.transformer and refinements):
            raise RecoError("the transformer needs a model that has one, and a refinement to make")
        return replace(
            self,
            t_beta=t_beta or self.t_beta,
            t_d=t_d or self.t_d,
            refinements=self.refinements if refinements == -1 else refinements,
            transformer=self.transformer and method != "gravnet" and refinements != 0,
        )

    @property
    def stages(self) -> list[str]:
        blocks = (f"block{i}" for i in range(min(self.blocks, 100)))
        later = [*["choose"] * bool(self.refinements), *["recluster"] * self.transformer]
        return [*["link"] * self.grouped, "embed", *blocks, "judge", *later]

    def cuts(self, event: Event) -> tuple[Array, Array]:
        """Which hits and tracks the model takes."""
        pt = np.hypot(*event.tracks[:, columns.MOMENTUM : columns.MOMENTUM + 2].T)
        return event.hits[:, columns.TIME] < self.latest_time, pt > self.least_pt


class Nodes(NamedTuple):
    """The tracks, and then the groups of hits."""

    event: Event
    showers: Showers
    contacts: Contacts
    track_features: Array
    parents: Array  #: the track that each track may continue, or -1

    def joined(self, of_node: Array) -> Showers:
        of_hit = of_node[self.showers.of_hit]
        return Showers.of(self.event, of_hit, of_node.max() + 1, self.track_features)

    def choices(self, clusters: "Clusters") -> Array:
        """Each node's own cluster, and the others that it may move to or -1."""
        others = candidates(self.event.tracks, self.showers, clusters.showers, CHOICE_QUOTAS)
        own = clusters.of_node[:, None]
        return np.column_stack([own, np.where(others == own, -1, others)])

    def pairs(self, clusters: "Clusters", choices: Array) -> Array:
        both = (self.showers, clusters.showers)
        return pair_features(self.event.tracks, self.contacts, *both, choices, clusters.of_node)


class Embedding(NamedTuple):
    state: Tensor  #: its first column is the logit of beta
    coordinates: Tensor
    neighbours: Array
    likeness: Tensor  #: the logit that each of these neighbours is of the same particle


class Clusters(NamedTuple):
    """The first ones are those of the tracks."""

    of_node: Array
    showers: Showers
    verdicts: Tensor  #: see VERDICTS
    summaries: Tensor = None
    neighbours: Any = None
    pairs: Any = None  #: their features
    choices: Any = None  #: the clusters that each node may move to, or -1
    preferences: Tensor = None  #: their logits


#: The head's columns for a cluster: the energy that no track measures, the logit that its track
#: repeats another's energy, and the logits of the charged and of the neutral kinds.
NEUTRAL_ENERGY, REPEATS, CHARGED_KINDS, NEUTRAL_KINDS = VERDICTS = 0, 1, slice(2, 5), slice(5, 7)


@dataclass
class Flow:
    stages: Stages
    settings: Settings

    def clusters(self, event: Event) -> tuple[Nodes, Clusters]:
        """For an event with a hit or a track."""
        nodes = self.nodes(event)
        embedding = self.embed(nodes)
        clusters = self.refined(nodes, embedding)[-1]
        if self.settings.transformer:
            clusters = self.reclustered(nodes, embedding, clusters)
        return nodes, clusters

    def reclustered(self, nodes: Nodes, embedding: Embedding, clusters: Clusters) -> Clusters:
        inputs = self.for_transformer(nodes, embedding, clusters)
        verdicts, preferences, _ = self.stages.run("recluster", **inputs)
        query = chosen(inputs["choices"], self.stages.array(preferences))
        of_node = renumbered(query)
        return Clusters(of_node, nodes.joined(of_node), verdicts[np.unique(query)])

    def nodes(self, event: Event) -> Nodes:
        hits, tracks = event
        links, chances = np.empty((0, 2), np.int64), np.empty(0, np.float32)
        if self.settings.grouped and len(hits) > 1:
            links, features = links_of(hits, tracks)
            chances = self.stages.array(self.stages.run("link", features=features)[0])
        group = groups_of(hits, links, chances, np.argsort(-chances), self.settings.risk)
        track_features, parents = describe_tracks(tracks)
        count = len(tracks) + group.max(initial=-1) + 1
        showers = Showers.of(event, group + len(tracks), count, track_features)
        return Nodes(
            event, showers, contacts_of(len(hits), links, chances), track_features, parents
        )

    def embed(self, nodes: Nodes) -> Embedding:
        showers, tracks, run = nodes.showers, nodes.event.tracks, self.stages.run
        everyone = np.arange(len(showers.shapes))
        if self.settings.grouped:
            near = candidates(tracks, showers, showers, NODE_QUOTAS)
            state, space, likeness = run(
                "embed",
                features=showers.features,
                pairs=pair_features(tracks, nodes.contacts, showers, showers, near, everyone),
                neighbours=near,
                directions=np.ascontiguousarray(showers.shapes[:, OUTWARDS : OUTWARDS + 3]),
                is_track=everyone < len(tracks),
            )
        else:
            near, likeness = everyone[:, None], None
            state, space = run("embed", features=paper_features(nodes))
        for block in range(self.settings.blocks):
            points = self.stages.array(space)
            found = nearest(points, points, min(self.settings.k, len(points)))
            state, space = run(f"block{block}", state=state, space=space, neighbours=found)
        return Embedding(state, space, near, likeness)

    def refined(self, nodes: Nodes, embedding: Embedding) -> list[Clusters]:
        """The condensed clusters, and those after each refinement but the transformer's."""
        settings, array, n_tracks = self.settings, self.stages.array, len(nodes.event.tracks)
        beta = 0.5 + 0.5 * np.tanh(array(embedding.state)[:, 0] / 2)
        points = array(embedding.coordinates)
        labels = condense(beta, points, n_tracks, settings.t_beta, settings.t_d)
        rounds = [self._judge(nodes, embedding, renumbered(labels))]
        for _ in range(settings.refinements - settings.transformer):
            rounds[-1] = last = self._choose(nodes, embedding, rounds[-1])
            labels = chosen(last.choices, array(last.preferences))
            labels[:n_tracks] = np.arange(n_tracks)
            rounds.append(self._judge(nodes, embedding, renumbered(labels)))
        return rounds

    def for_transformer(
        self, nodes: Nodes, embedding: Embedding, clusters: Clusters
    ) -> dict[str, Tensor]:
        tracks, energies = (
            nodes.event.tracks,
            self.stages.array(clusters.verdicts)[:, NEUTRAL_ENERGY],
        )
        queries = Queries.of(tracks, clusters.showers.deposits, energies)
        choices = queries.offered(nodes.choices(clusters), len(tracks))
        return queries._asdict() | {
            "state": embedding.state,
            "space": embedding.coordinates,
            "node_features": nodes.showers.features,
            "deposits": np.ascontiguousarray(nodes.showers.deposits),
            "node_pairs": nodes.pairs(clusters, np.append(queries.origin, -1)[choices]),
            "choices": choices,
            "summaries": clusters.summaries,
            "features": clusters.showers.features,
            "pairs": clusters.pairs,
            "neighbours": clusters.neighbours,
        }

    def _judge(self, nodes: Nodes, embedding: Embedding, of_node: Array) -> Clusters:
        tracks, showers = nodes.event.tracks, nodes.joined(of_node)
        near, everyone = (
            candidates(tracks, showers, showers, CLUSTER_QUOTAS),
            np.arange(len(showers.shapes)),
        )
        pairs = pair_features(tracks, nodes.contacts, showers, showers, near, everyone)
        weights = np.zeros((len(of_node), 2), np.float32)
        weights[:, 0] = nodes.showers.deposits / np.maximum(showers.deposits[of_node], 1e-9)
        weights[: len(tracks), 1] = 1
        verdicts, summaries = self.stages.run(
            "judge",
            state=embedding.state,
            space=embedding.coordinates,
            cluster=of_node,
            weights=weights,
            features=showers.features,
            pairs=pairs,
            neighbours=near,
            deposits=np.ascontiguousarray(showers.deposits),
        )
        return Clusters(of_node, showers, verdicts, summaries, near, pairs)

    def _choose(self, nodes: Nodes, embedding: Embedding, clusters: Clusters) -> Clusters:
        choices = nodes.choices(clusters)
        (preferences,) = self.stages.run(
            "choose",
            state=embedding.state,
            space=embedding.coordinates,
            cluster=clusters.of_node,
            summaries=clusters.summaries,
            pairs=nodes.pairs(clusters, choices),
            neighbours=choices,
        )
        return clusters._replace(choices=choices, preferences=preferences)


def chosen(choices: Array, preferences: Array) -> Array:
    best: Array = choices[np.arange(len(choices)), preferences.argmax(axis=1)]
    return best


def paper_features(nodes: Nodes) -> Array:
    """tanh(E - 0.01), position / 2 m, the angles, a track's flag and its momentum."""
    shapes, tracks = nodes.showers.shapes, nodes.event.tracks
    x, y, z = position = shapes[:, CENTRE : CENTRE + 3].T / 2000
    of_track = np.zeros((4, len(shapes)))
    of_track[0, : len(tracks)] = 1
    of_track[1:, : len(tracks)] = np.arcsinh(tracks[:, columns.MOMENTUM : columns.MOMENTUM + 3].T)
    angles = (np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
    energy = np.tanh(nodes.showers.deposits - 0.01)
    return np.column_stack([energy, *position, *angles, *of_track]).astype(np.float32)
