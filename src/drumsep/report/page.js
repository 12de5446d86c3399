"use strict";

// A page opened from disk may play the files beside it but not read their samples, which rules out
// Web Audio. So each stem is an <audio> element, and all are started together from one position.
// One that starts an audio buffer late runs slightly fast until it has caught up.

const IN_STEP_S = 0.003;
const LOST_S = 0.1;
const NUDGE = 0.04;
const SHORTEST_LOOP_S = 0.2;
const CLOSEST_VIEW_S = 4;

const byId = (id) => document.getElementById(id);
const isOn = (button) => button?.getAttribute("aria-pressed") === "true";
const toggle = (button, on = !isOn(button)) => button.setAttribute("aria-pressed", on);

const duration = Number(document.body.dataset.duration);
const lanes = [...document.querySelectorAll(".lane[data-stem]")];
const [timeline, overlay, practice] = ["timeline", "overlay", "practice"].map(byId);
let players = [...document.querySelectorAll(".lane audio")];
let playing = false;
let position = 0;
let region = null;
let pendingSeek = null;
let ticksLost = 0;
let speed = 1;

const clamp = (seconds) => Math.min(Math.max(seconds, 0), duration);
const percent = (seconds) => `${(100 * seconds) / duration}%`;

function clock(seconds, decimals) {
  const rounded = Number(seconds.toFixed(decimals));
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return `${Math.floor(rounded / 60)}:${rest}`;
}

// Playback

function seekPlayer(player, seconds) {
  return new Promise((resolve) => {
    player.addEventListener("seeked", resolve, { once: true });
    player.addEventListener("error", resolve, { once: true });
    const go = () => (player.currentTime = seconds);
    if (player.readyState) go();
    else player.addEventListener("loadedmetadata", go, { once: true });
  });
}

function nudge(player, lag) {
  const nudged = player.playbackRate !== speed;
  const direction = Math.abs(lag) > (nudged ? IN_STEP_S / 2 : IN_STEP_S) ? Math.sign(lag) : 0;
  const rate = speed * (1 + direction * (Math.abs(lag) > 4 * IN_STEP_S ? NUDGE : NUDGE / 4));
  if (player.playbackRate !== rate) player.playbackRate = rate;
}

async function seek(seconds) {
  const thisSeek = (pendingSeek = {});
  position = clamp(seconds);
  ticksLost = 0;
  drawPosition();
  for (const player of players) {
    player.pause();
    nudge(player, 0);
  }
  await Promise.all(players.map((player) => seekPlayer(player, position)));
  if (pendingSeek !== thisSeek) return;
  pendingSeek = null;
  // play() rejects when a later seek pauses first, and a broken file has its own message.
  if (playing) for (const player of players) player.play().catch(() => {});
}

function setPlaying(on) {
  playing = on && players.length > 0;
  byId("play").textContent = playing ? "Pause" : "Play";
  if (playing) practice?.pause();
  const [start, stop] = bounds();
  seek(playing && (position < start || position >= stop - 0.01) ? start : position);
}

function bounds() {
  return (isOn(byId("loop")) && region) || [0, duration];
}

// On a timer, as a hidden tab gets no animation frames but must still loop.
function follow() {
  if (!playing || pendingSeek) return;
  const times = players.map((player) => player.currentTime);
  const [start, stop] = bounds();
  // The others follow the last player, the background, whose pitch must not waver.
  position = clamp(times.at(-1));
  players.forEach((player, index) => nudge(player, times.at(-1) - times[index]));
  ticksLost = Math.max(...times) - Math.min(...times) > LOST_S ? ticksLost + 1 : 0;
  if (position >= stop || players.at(-1).ended) {
    if (isOn(byId("loop"))) seek(start);
    else setPlaying(false);
  } else if (ticksLost > 20) seek(position);
  drawPosition();
}

function applySwitches() {
  const drums = lanes.find((lane) => lane.dataset.stem === "drums");
  const switched = (lane, kind) =>
    isOn(lane.querySelector(kind)) || (lane.matches(".piece") && isOn(drums.querySelector(kind)));
  const anySolo = lanes.some((lane) => switched(lane, ".solo"));
  for (const lane of lanes.filter((lane) => lane.querySelector("button"))) {
    const silenced = anySolo ? !switched(lane, ".solo") || isOn(lane.querySelector(".mute")) : switched(lane, ".mute");
    lane.classList.toggle("silenced", silenced);
    const player = lane.querySelector("audio");
    if (player) player.muted = silenced;
  }
}

function dropPlayer(player) {
  players = players.filter((other) => other !== player);
  const name = decodeURIComponent(player.getAttribute("src"));
  byId("problem").textContent += `Cannot play ${name}: keep this page with its stems. `;
  byId("problem").hidden = false;
  byId("play").disabled = !players.length;
  setPlaying(playing);
}

// Drawing

function drawPosition() {
  byId("clock").textContent = clock(position, 1);
  byId("playhead").style.left = percent(position);
  const x = (overlay.clientWidth * position) / duration;
  const visible = timeline.clientWidth - overlay.offsetLeft;
  if (playing && (x < timeline.scrollLeft || x > timeline.scrollLeft + visible)) timeline.scrollLeft = x - 20;
}

function drawRuler() {
  const steps = [0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
  const step = steps.find((seconds) => (overlay.clientWidth * seconds) / duration >= 70) ?? 7200;
  const ticks = Array.from({ length: Math.ceil(duration / step) }, (_, index) => {
    const tick = document.createElement("span");
    tick.textContent = clock(index * step, step < 1 ? 1 : 0);
    tick.style.left = percent(index * step);
    return tick;
  });
  byId("ruler").replaceChildren(...ticks);
}

function setRegion(one, other) {
  region = Math.abs(one - other) >= SHORTEST_LOOP_S ? [Math.min(one, other), Math.max(one, other)] : null;
  byId("region").hidden = byId("selection").hidden = !region;
  toggle(byId("loop"), Boolean(region));
  if (!region) return;
  Object.assign(byId("region").style, { left: percent(region[0]), width: percent(region[1] - region[0]) });
  byId("bounds").textContent = `${clock(region[0], 1)} to ${clock(region[1], 1)}`;
}

// Controls

function timeAt(event) {
  const box = overlay.getBoundingClientRect();
  return clamp((duration * (event.clientX - box.left)) / box.width);
}

overlay.onpointerdown = (down) => {
  if (down.button) return;
  const start = timeAt(down);
  let dragged = false;
  overlay.setPointerCapture(down.pointerId);
  overlay.onpointermove = (move) => {
    dragged ||= Math.abs(move.clientX - down.clientX) > 4;
    if (dragged) setRegion(start, timeAt(move));
  };
  overlay.onlostpointercapture = () => (overlay.onpointermove = null);
  overlay.onpointerup = () => {
    if (!dragged && region && (start < region[0] || start > region[1])) toggle(byId("loop"), false);
    seek(dragged && region ? region[0] : start);
  };
};

byId("play").onclick = () => setPlaying(!playing);
byId("play").disabled = !players.length;
byId("loop").onclick = () => toggle(byId("loop"));
byId("clear").onclick = () => setRegion(0, 0);

function applySpeed() {
  speed = Number(byId("speed").value);
  for (const player of document.querySelectorAll("audio")) {
    player.playbackRate = speed;
    // At full speed a nudge resamples, which keeps attacks cleaner than stretching does.
    player.preservesPitch = speed !== 1;
  }
  seek(position);
}
byId("speed").onchange = applySpeed;

byId("zoom").oninput = ({ target }) => {
  // No wider than browsers can lay out.
  const closest = Math.min(Math.max(duration / CLOSEST_VIEW_S, 2), 400);
  byId("lanes").style.setProperty("--zoom", closest ** Number(target.value));
  const visible = timeline.clientWidth - overlay.offsetLeft;
  timeline.scrollLeft = (overlay.clientWidth * position) / duration - visible / 2;
};

for (const button of document.querySelectorAll(".mute, .solo")) {
  button.onclick = () => {
    toggle(button);
    applySwitches();
  };
}

// A control that was clicked gives the keys back to the player. One reached with Tab keeps them.
document.onpointerup = ({ target }) => target.closest("button, input")?.blur();
document.onkeydown = (event) => {
  const action = {
    " ": () => setPlaying(!playing),
    ArrowLeft: () => seek(position - 5),
    ArrowRight: () => seek(position + 5),
    "[": () => setRegion(position, region && region[1] > position ? region[1] : duration),
    "]": () => setRegion(region && region[0] < position ? region[0] : 0, position),
  }[event.key];
  if (!action || event.metaKey || event.target.matches("button, input, select, audio")) return;
  event.preventDefault();
  action();
};

for (const player of players) {
  if (player.error) dropPlayer(player);
  else player.onerror = () => dropPlayer(player);
}
if (practice) practice.onplay = () => setPlaying(false);
new ResizeObserver(drawRuler).observe(overlay);
setInterval(follow, 10);
applySpeed();
