// Draws a lane for each slot, under a curve of the attempts running in parallel. Times are
// microseconds into the run. Users' text reaches the page only by fillText and textContent.
"use strict";

// The colour of each ending.
const COLOURS = {
  done: "done", yielded: "done", failed: "failed",
  "timed out": "doubt", "in doubt": "doubt", lost: "doubt", running: "running",
};
const endedWell = (bar) => COLOURS[bar.ending] === "done";
const LEFT = 170, CURVE = 54, AXIS = 22, TOP = CURVE + AXIS, LINE = 13;

const data = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("timeline");
const tip = document.getElementById("tip");
const pen = canvas.getContext("2d");

const attempts = data.attempts
  .map(([start, runtime, packet, worker, slot, parallel, ending, error]) =>
    ({ start, end: start + runtime, packet, worker, slot, parallel, ending, error }))
  .sort((a, b) => a.start - b.start);
const lanes = makeLanes();
const steps = makeSteps();
const peak = steps.reduce((most, step) => Math.max(most, step.running), 1);
const laneHeight = Math.min(22, Math.max(400 / lanes.length, Math.min(3, 4000 / lanes.length)));
const whole = {
  from: Math.min(0, attempts[0].start),
  to: attempts.reduce((last, attempt) => Math.max(last, attempt.end), 1000),
};
let view = whole;
let drag = null;
let width = 0;  // Of the canvas. Asking the page for it at each bar is slow.

// Attempts without a result have slot 0, and so a lane of their own.
function makeLanes() {
  const bySlot = new Map();
  for (const attempt of attempts) {
    const key = `${attempt.worker}/${attempt.slot}`;
    if (!bySlot.has(key)) bySlot.set(key, { worker: attempt.worker, slot: attempt.slot, bars: [] });
    bySlot.get(key).bars.push(attempt);
  }
  return [...bySlot.values()].sort((a, b) =>
    a.worker - b.worker || (a.slot || Infinity) - (b.slot || Infinity));
}

function makeSteps() {
  const timed = attempts.filter((attempt) => attempt.slot > 0 && attempt.end > attempt.start);
  const ends = new Float64Array(timed.map((attempt) => attempt.end)).sort();
  const changes = [];
  for (let started = 0, ended = 0; ended < ends.length;) {
    const time = timed[started]?.start < ends[ended] ? timed[started++].start : ends[ended++];
    changes.push({ time, running: started - ended });
  }
  return changes;
}

const plotWidth = () => width - LEFT;
const xOf = (time) => LEFT + ((time - view.from) / (view.to - view.from)) * plotWidth();
const timeAt = (x) => view.from + ((x - LEFT) / plotWidth()) * (view.to - view.from);
const inPlot = (x) => Math.min(Math.max(x, LEFT), width);
const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);

function spell(micros, decimals = 3) {
  const seconds = micros / 1e6;
  if (seconds < 120) return `${+seconds.toFixed(decimals)}s`;
  const minutes = Math.floor(seconds / 60);
  const rest = +(seconds % 60).toFixed(decimals);
  const head = minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
  return rest ? `${head}${rest}s` : head;
}

function drawAxis() {
  const least = ((view.to - view.from) * 110) / plotWidth();
  const unit = [36e8, 6e7].find((size) => size <= least) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  for (let tick = Math.ceil(view.from / step); tick * step < view.to; ++tick) {
    const x = Math.round(xOf(tick * step));
    pen.fillStyle = colour("rule");
    pen.fillRect(x, CURVE + 4, 1, canvas.clientHeight);
    pen.fillStyle = colour("faint");
    pen.fillText(spell(tick * step, 6), x + 4, CURVE + AXIS / 2);
  }
}

// Each column of pixels shows the most that ran at once within it.
function drawCurve() {
  pen.fillStyle = colour("faint");
  pen.fillText(`parallel (at most ${peak})`, 0, CURVE / 2);
  pen.fillStyle = colour("running");
  let next = 0;
  let running = 0;
  for (let x = LEFT - 1; x < width; ++x) {
    let most = running;
    for (const end = timeAt(x + 1); next < steps.length && steps[next].time < end; ++next) {
      running = steps[next].running;
      most = Math.max(most, running);
    }
    if (x >= LEFT) pen.fillRect(x, CURVE, 1, (-most / peak) * (CURVE - 4));
  }
}

// A bar that adds no pixel is skipped.
// Trouble is drawn last and wider, so that one failure among 100,000 packets shows.
function drawLane(lane, y, palette) {
  const height = laneHeight > 4 ? laneHeight - 2 : laneHeight;
  for (const troubled of [false, true]) {
    let drawn = 0;
    lane.bars.forEach((bar, place) => {
      if (endedWell(bar) === troubled || bar.end < view.from || bar.start > view.to) return;
      const left = Math.floor(inPlot(xOf(bar.start)));
      const right = Math.max(Math.floor(inPlot(xOf(bar.end))), left + (troubled ? 3 : 1));
      if (right <= drawn) return;
      drawn = right;
      const light = !troubled && place % 2 === 1 && right - left > 2;
      pen.fillStyle = light ? palette.light : palette.endings[bar.ending];
      pen.fillRect(left, y, right - left, height);
    });
  }
}

function drawLanes() {
  const endings = Object.fromEntries(
    Object.entries(COLOURS).map(([ending, name]) => [ending, colour(name)]));
  const palette = { endings, light: colour("other-done"), ink: colour("ink") };
  let labelled = -Infinity;
  lanes.forEach((lane, place) => {
    const y = TOP + place * laneHeight;
    drawLane(lane, y, palette);
    const isFirst = lanes[place - 1]?.worker !== lane.worker;
    const middle = y + Math.max(laneHeight, LINE) / 2;
    pen.fillStyle = palette.ink;
    if (isFirst && y - labelled >= LINE) {
      const name = data.workers[lane.worker];
      pen.fillText(name.length > 20 ? `…${name.slice(-19)}` : name, 0, middle, LEFT - 40);
      labelled = y;
    }
    if (laneHeight >= LINE) pen.fillText(lane.slot || "?", LEFT - 30, middle);
  });
}

function draw() {
  const height = Math.ceil(TOP + lanes.length * laneHeight + LINE);
  canvas.style.height = `${height}px`;
  width = canvas.clientWidth;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawAxis();
  drawCurve();
  drawLanes();
  if (!drag) return;
  pen.fillStyle = "#8885";
  pen.fillRect(drag.from, 0, drag.to - drag.from, height);
}

// The attempt under the pointer, or the troubled one that is drawn over it.
function attemptAt(x, y) {
  const lane = lanes[Math.floor((y - TOP) / laneHeight)];
  if (!lane || x < LEFT) return undefined;
  const within = (pixels) => {
    const [early, late] = [timeAt(x - pixels), timeAt(x + pixels)];
    return lane.bars.filter((bar) => bar.start <= late && bar.end >= early);
  };
  return within(3).find((bar) => !endedWell(bar)) ?? within(0)[0] ?? within(1)[0];
}

function describe(attempt) {
  const [number, items, weight, label] = data.packets[attempt.packet];
  const where = data.workers[attempt.worker] + (attempt.slot ? `, slot ${attempt.slot}` : "");
  const runtime = attempt.end - attempt.start;
  const when = attempt.slot
    ? `started at ${spell(attempt.start)}, ran ${spell(runtime, runtime < 1e4 ? 6 : 3)}`
    : `granted at ${spell(attempt.start)}`;
  return [
    `packet ${number}: ${attempt.ending}`,
    data.errors[attempt.error],
    label,
    `items ${items}, weight ${weight}`,
    when,
    `${where}; ${attempt.parallel} in parallel`,
  ].filter(Boolean).join("\n");
}

function showTip(event) {
  const attempt = drag ? undefined : attemptAt(event.offsetX, event.offsetY);
  tip.hidden = !attempt;
  if (!attempt) return;
  tip.textContent = describe(attempt);
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

canvas.onpointerdown = (event) => {
  drag = { from: inPlot(event.offsetX), to: inPlot(event.offsetX) };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  showTip(event);
  if (!drag) return;
  drag.to = inPlot(event.offsetX);
  draw();
};
canvas.onpointerup = canvas.onpointercancel = () => {
  if (drag && Math.abs(drag.to - drag.from) > 4) {
    const from = timeAt(Math.min(drag.from, drag.to));
    view = { from, to: Math.max(timeAt(Math.max(drag.from, drag.to)), from + 20) };
  }
  drag = null;
  draw();
};
canvas.onpointerleave = () => { tip.hidden = true; };
canvas.ondblclick = () => {
  view = whole;
  draw();
};
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
