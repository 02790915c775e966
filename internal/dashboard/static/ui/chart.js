// A chart of shares over time, with marks, on uPlot.

import { h } from "../dom.js";
import { clock } from "../format.js";
import uPlot from "../lib/uplot/uPlot.esm.js";

const plots = new Map(); // by element
const sizes = new ResizeObserver((entries) => {
  for (const { target } of entries) plots.get(target)?.plot.setSize(sizeOf(target));
});
const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });

// chart draws picture(), which is called again only when source changes. A picture has from, to, step and
// times, in seconds; lines, each {color, dash, fill, values}; for each time, whether it is shaded, throttled
// or failed; and tell(i), the words for a time.
export const chart = (label, source, picture) => h("div.chart", { role: "img", "aria-label": label, draw: (element) => update(element, source, picture) });

function update(element, source, makePicture) {
  let state = plots.get(element);
  const theme = getComputedStyle(element).color;
  if (state?.source === source && state.theme === theme) return;
  const picture = makePicture();
  const shape = JSON.stringify([theme, picture.lines.map((line) => [line.color, line.fill])]);
  const data = [picture.times, ...picture.lines.map((line) => line.values)];
  if (state?.shape === shape) {
    Object.assign(state, { source, picture }).plot.setData(data);
    return;
  }
  for (const [other, { plot }] of plots) {
    if (other.isConnected && other !== element) continue;
    plot.destroy();
    plots.delete(other);
    sizes.unobserve(other);
  }
  state = { source, theme, shape, picture };
  state.plot = new uPlot(options(element, state), data, element);
  plots.set(element, state);
  sizes.observe(element);
}

// A canvas knows neither variables nor light-dark(), so the element works each colour out.
function resolve(element, variable, opacity = 1) {
  element.style.outlineColor = `var(--${variable})`;
  return getComputedStyle(element).outlineColor.replace(")", `, ${opacity})`);
}

function options(element, state) {
  const color = (variable, opacity) => resolve(element, variable, opacity);
  const axis = { stroke: color("soft"), font: "11px Inter, system-ui, sans-serif", ticks: { show: false }, gap: 6 };
  const ink = { shade: color("shade", 0.16), bad: color("bad"), stem: color("bad", 0.45), soft: color("soft") };
  const tip = Object.assign(document.createElement("div"), { className: "tip" });
  return {
    ...sizeOf(element),
    padding: [14, 6, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, points: { size: 6 } },
    scales: { x: { range: () => [state.picture.from, state.picture.to] }, y: { range: [0, 1] } },
    axes: [
      { ...axis, size: 22, space: 46, incrs: [1, 2, 5, 10, 15, 30, 60, 120, 180, 360].map((minutes) => 60 * minutes), grid: { show: false }, values: timeLabels },
      { ...axis, size: 40, splits: [0, 0.5, 1], values: ["0", "50%", "100%"], grid: { stroke: color("line"), width: 1 } },
    ],
    series: [{}, ...state.picture.lines.map((line) => ({
      stroke: color(line.color), fill: line.fill ? color(line.color, 0.1) : undefined, width: line.fill ? 2 : 1.25,
      dash: line.dash?.map((n) => n * devicePixelRatio), points: { show: false, size: 4, fill: color(line.color), filter: alone },
    }))],
    hooks: {
      init: [(plot) => plot.over.append(tip)],
      drawClear: [(plot) => shade(plot, state.picture, ink)],
      draw: [(plot) => mark(plot, state.picture, ink)],
      setCursor: [(plot) => {
        const { idx, left } = plot.cursor;
        tip.textContent = idx == null ? "" : state.picture.tell(idx);
        tip.style.left = `${left > plot.over.clientWidth / 2 ? left - tip.offsetWidth - 10 : left + 10}px`;
      }],
    },
  };
}

// A label at the very edge would be cut in half.
const timeLabels = (plot, times) =>
  times.map((time) => (plot.valToPos(time, "x") > plot.bbox.width / devicePixelRatio - 20 ? "" : clock(1000 * time, false)));

// alone picks the points that no line passes through.
function alone(plot, series) {
  const told = plot.data[series].map((value, i) => [value, i]).filter(([value]) => value !== undefined);
  return told.filter(([value], n) => value !== null && told[n - 1]?.[0] == null && told[n + 1]?.[0] == null).map(([, i]) => i);
}

function shade(plot, picture, ink) {
  const { ctx, bbox } = plot;
  const x = (time) => Math.round(plot.valToPos(Math.min(picture.to, Math.max(picture.from, time)), "x", true));
  ctx.save();
  ctx.fillStyle = ink.shade;
  picture.times.forEach((time, i) => picture.shaded[i] && ctx.fillRect(x(time), bbox.top, Math.max(1, x(time + picture.step) - x(time)), bbox.height));
  ctx.restore();
}

// mark draws a triangle over each 429, and a cross over other failures, as many as can be told apart.
function mark(plot, picture, ink) {
  const { ctx, bbox } = plot;
  const px = devicePixelRatio;
  const trace = (x, points) => {
    ctx.beginPath();
    points.forEach(([dx, dy, jump]) => ctx[jump ? "moveTo" : "lineTo"](x + dx * px, bbox.top + dy * px));
  };
  ctx.save();
  ctx.setLineDash([]);
  ctx.lineWidth = 1.25 * px;
  let crossed = -Infinity;
  picture.times.forEach((time, i) => {
    const x = plot.valToPos(time, "x", true);
    if (picture.throttled[i]) {
      ctx.fillStyle = ink.stem;
      ctx.fillRect(x - px / 2, bbox.top, px, bbox.height);
      ctx.fillStyle = ink.bad;
      trace(x, [[-4.5, -10], [4.5, -10], [0, -2]]);
      ctx.fill();
    } else if (picture.failed[i] && x - crossed >= 8 * px) {
      crossed = x;
      ctx.strokeStyle = ink.bad;
      trace(x, [[-3, -9], [3, -3], [3, -9, true], [-3, -3]]);
      ctx.stroke();
    }
  });
  ctx.restore();
}
