import { element, fromTemplate, setText } from "./dom.js";
import { age, brief, bytes, percent, seconds } from "./format.js";

const shortestSpan = 60;
const longestSpan = 600;
// After a longer pause, as in a hidden tab, the line is broken.
const longestStep = 5;

const overPools = (read) => (status) => status.pools.reduce((sum, pool) => sum + read(pool), 0);
const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

// A series is a function of a status and the one before it, or null where it has no value.
const rate = (read) => (now, before) =>
  before ? Math.max(0, read(now) - read(before)) / (now.uptime_seconds - before.uptime_seconds) : null;
const mean = (total, events) => (now, before) => {
  const n = rate(events)(now, before);
  return n ? rate(total)(now, before) / n : null;
};
const poolMean = (name) => mean(overPools((p) => p[name].seconds), overPools((p) => p[name].count));

// Each is a title, a format, the least top of its scale, and its series.
const definitions = [
  ["Connections", brief, 10, {
    Clients: (s) => s.engine.accepted,
    "To backends": (s) => s.engine.dialled,
    Queued: overPools((p) => p.waiting),
  }],
  ["Gateway messages per second", brief, 10, {
    "From clients": rate(overPools((p) => p.messages_from_clients)),
    "From backends": rate(overPools((p) => p.messages_from_backends)),
  }],
  ["Bytes per second", bytes, 1000, {
    Read: rate((s) => s.engine.bytes_in),
    Written: rate((s) => s.engine.bytes_out),
  }],
  ["New clients per second", brief, 10, {
    Connected: rate((s) => s.engine.accepts),
    "Given a seat": rate(overPools((p) => p.started)),
    Refused: rate((s) => s.engine.refusals + overPools((p) => sum(p.refusals))(s)),
  }],
  ["Mean delays", seconds, 0.001, {
    "First reply": poolMean("first_reply"),
    "Loop turn": mean((s) => s.engine.lag.seconds, (s) => s.engine.lag.count),
    "Queue wait": poolMean("queue_wait"),
  }],
  ["Memory", bytes, 1e6, {
    Resident: (s) => s.process.resident_bytes ?? null,
    "Go heap": (s) => s.process.heap_bytes,
    Buffers: (s) => s.engine.buffered_bytes,
  }],
];

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value * 0.999999);
}

function addPath(svg, className) {
  const path = document.createElementNS(svg.namespaceURI, "path");
  path.setAttribute("class", className);
  return svg.insertBefore(path, svg.children[1]); // below the earlier series
}

// runs splits the points of one series where it has no value.
function runs(points, index) {
  const all = [];
  let last = null;
  for (const point of points) {
    if (point.values[index] !== null) {
      if (!last || point.time - last.time > longestStep) all.push([]);
      all.at(-1).push(point);
      last = point;
    }
  }
  return all;
}

function createPlot([title, format, least, readers]) {
  const node = fromTemplate("plot");
  const svg = node.querySelector("svg");
  const [top, middle, , from, to] = node.querySelectorAll(".frame span");
  setText(node.querySelector("h2"), title);
  const series = Object.entries(readers).map(([name, read], i) => {
    const tone = ["blue", "green", "amber"][i];
    const figure = element("dd");
    node.querySelector("dl").append(element("div", tone, element("dt", "", name), figure));
    return { read, figure, line: addPath(svg, `line ${tone}`), area: addPath(svg, `area ${tone}`) };
  });
  let points = [];
  let pointer = null; // from 0 to 100

  function draw() {
    const end = points.at(-1).time;
    const span = Math.max(shortestSpan, end - points[0].time);
    const ceiling = roundUp(Math.max(least, ...points.flatMap((p) => p.values)));
    const x = (point) => 100 - (100 * (end - point.time)) / span;
    const chosen = points.find((p) => x(p) >= (pointer ?? 100)) ?? points.at(-1);
    series.forEach(({ figure, line, area }, i) => {
      const parts = runs(points, i).map((run) => ({
        path: "M" + run.map((p) => `${x(p).toFixed(2)} ${(100 - (100 * p.values[i]) / ceiling).toFixed(2)}`).join("L"),
        left: x(run[0]),
      }));
      line.setAttribute("d", parts.map((part) => `${part.path}h0`).join("")); // a lone point is a dot
      area.setAttribute("d", parts.map((part) => `${part.path}V100H${part.left}Z`).join(""));
      setText(figure, chosen.values[i] === null ? "–" : format(chosen.values[i]));
    });
    svg.querySelector(".cursor").setAttribute("d", pointer === null ? "" : `M${x(chosen)} 0V100`);
    setText(top, format(ceiling));
    setText(middle, format(ceiling / 2));
    setText(from, `${age(span)} ago`);
    setText(to, chosen.time === end ? "now" : `figures of ${age(end - chosen.time)} ago`);
  }

  function point(position) {
    pointer = position;
    draw();
  }
  svg.addEventListener("pointermove", (event) => {
    const box = svg.getBoundingClientRect();
    point((100 * (event.clientX - box.left)) / box.width);
  });
  svg.addEventListener("pointerleave", () => point(null));

  return {
    node,
    add(time, status, before) {
      points = points.filter((p) => time - p.time <= longestSpan);
      points.push({ time, values: series.map(({ read }) => read(status, before)) });
      draw();
    },
  };
}

// createPlots returns a function that takes each new status, and returns the CPU in use as text.
export function createPlots(parent) {
  const plots = definitions.map(createPlot);
  parent.append(...plots.map((plot) => plot.node));
  let before = null;
  let cpu = null;
  return (status) => {
    if (before?.started_at !== status.started_at) before = null; // a restart resets the counts
    // A status fetched just after another, as after a click, would give a noisy rate.
    if (!before || status.uptime_seconds - before.uptime_seconds > 0.5) {
      for (const plot of plots) plot.add(Date.now() / 1000, status, before);
      cpu = status.process.cpu_seconds ? rate((s) => s.process.cpu_seconds ?? 0)(status, before) : null;
      before = status;
    }
    return cpu === null ? "" : `${percent(cpu)} of a core`;
  };
}
