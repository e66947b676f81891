// SPDX-License-Identifier: Apache-2.0
// Draws the scenes of reports/scene.py on two canvases, which turn and zoom together.
"use strict";
const byId = (id) => document.getElementById(id);
const scenes = JSON.parse(byId("scenes").textContent);
const camera = { yaw: 0.9, pitch: 0.35, zoom: 1 };
const HINT = "Drag to turn, scroll to zoom, point for values.";
const marks = new Map(); // for each canvas, what lies where on it
let pointed = -1; // the owner under the pointer

const scene = () => scenes[byId("event").value];
const colouring = () => scene().colourings[byId("colouring").value];
const shown = (id) => byId(id).checked;
const owner = (kind, i) => colouring()?.[kind][i] ?? -1;

function colour(of) {
  const alpha = pointed < 0 || pointed === of ? 1 : 0.2;
  if (of < 0) return `hsl(0 0% 50% / ${alpha})`;
  return `hsl(${(of * 137.508) % 360} 85% ${[62, 48, 76][of % 3]}% / ${alpha})`;
}

// A pen for a canvas on which a sphere of that radius fits. The beam starts out horizontal.
function pen(canvas, radius, centre = [0, 0, 0]) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "14px system-ui, sans-serif";
  const scale = (camera.zoom * Math.min(width, height)) / (2 * radius);
  const [cy, sy] = [Math.cos(camera.yaw), Math.sin(camera.yaw)];
  const [cp, sp] = [Math.cos(camera.pitch), Math.sin(camera.pitch)];
  const place = (point) => {
    const [x, y, z] = centre.map((value, axis) => point[axis] - value);
    const [right, near] = [z * cy + x * sy, z * sy - x * cy];
    return [width / 2 + scale * right, height / 2 - scale * (y * cp - near * sp)];
  };
  marks.set(canvas, []);
  const mark = (at, of, text) => marks.get(canvas).push({ at, of, text });
  return {
    dot(point, size, of, text) {
      const at = place(point);
      context.fillStyle = colour(of);
      context.fillRect(at[0] - size / 2, at[1] - size / 2, size, size);
      mark(at, of, text);
    },
    ring(point, of) {
      context.strokeStyle = colour(of);
      context.beginPath();
      context.arc(...place(point), 7, 0, 2 * Math.PI);
      context.stroke();
    },
    line(points, style, of, text) {
      context.strokeStyle = style;
      context.beginPath();
      for (const at of points.map(place)) {
        context.lineTo(...at);
        if (text) mark(at, of, text);
      }
      context.stroke();
    },
    label(point, text) {
      const [x, y] = place(point);
      const size = context.measureText(text).width;
      context.fillStyle = "white";
      context.fillText(text, Math.max(4, Math.min(x - size / 2, width - size - 4)), Math.max(16, Math.min(y - 6, height - 6)));
    },
  };
}

function drawHit(on, point, i) {
  const energy = scene().energies[i];
  const size = energy ? Math.min(1.5 + 5 * Math.sqrt(energy), 7) : 4;
  on.dot(point, size, owner("hits", i), energy ? `A hit of ${energy} GeV` : "A hit");
}

function drawDetector() {
  const { volume, hits, tracks, jets } = scene();
  const [radius, halfLength] = volume;
  const reach = 1.15 * Math.hypot(radius, halfLength);
  const on = pen(byId("detector"), reach);
  const rim = (z) =>
    Array.from({ length: 49 }, (_, i) => (i * Math.PI) / 24).map((phi) => [radius * Math.cos(phi), radius * Math.sin(phi), z]);
  const [front, back] = [rim(halfLength), rim(-halfLength)];
  const edges = [0, 12, 24, 36].map((i) => [front[i], back[i]]);
  for (const points of [front, back, ...edges, [[0, 0, -reach], [0, 0, reach]]]) on.line(points, "#39435a");
  if (shown("tracks"))
    tracks.forEach((points, i) => on.line(points, colour(owner("tracks", i)), owner("tracks", i), "A track"));
  if (shown("hits")) hits.forEach((point, i) => drawHit(on, point, i));
  if (shown("clusters")) for (const cluster of colouring()?.clusters ?? []) on.ring(cluster, cluster[3]);
  if (shown("jets"))
    for (const { direction, text } of jets) {
      const tip = direction.map((part) => 0.97 * reach * part);
      on.line([[0, 0, 0], tip], "#ffffff90");
      on.label(tip, `Jet of ${text}`);
    }
}

function drawSpace() {
  const { hits, points } = scene().space;
  const far = points.reduce((most, point) => Math.max(most, Math.hypot(...point)), 1e-9);
  const on = pen(byId("space"), 1.05 * far);
  points.forEach((point, i) => drawHit(on, point, hits[i]));
}

function draw() {
  byId("learned").hidden = !scene().space;
  drawDetector();
  if (scene().space) drawSpace();
}

function describe(found) {
  const { hits, tracks, jets } = scene();
  const whose = colouring()?.owners[found?.of];
  const counts = `${hits.length} hits, ${tracks.length} tracks, ${jets.length} jets. ${HINT}`;
  byId("status").textContent = found ? found.text + (whose ? `, in a particle: ${whose}` : "") : counts;
}

function point(event) {
  let [found, least] = [null, 10];
  for (const each of marks.get(event.target)) {
    const distance = Math.hypot(each.at[0] - event.offsetX, each.at[1] - event.offsetY);
    if (distance < least) [found, least] = [each, distance];
  }
  pointed = found?.of ?? -1;
  describe(found);
}

for (const canvas of document.querySelectorAll("canvas")) {
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons) {
      camera.yaw += event.movementX / 150;
      camera.pitch += event.movementY / 150;
    } else point(event);
    draw();
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    camera.zoom = Math.min(Math.max(camera.zoom * 1.15 ** -Math.sign(event.deltaY), 0.3), 30);
    draw();
  });
}
for (const number of Object.keys(scenes)) byId("event").add(new Option(number));
for (const name of Object.keys(scene().colourings)) byId("colouring").add(new Option(name));
addEventListener("change", () => {
  pointed = -1;
  describe();
  draw();
});
addEventListener("resize", draw);
describe();
draw();
