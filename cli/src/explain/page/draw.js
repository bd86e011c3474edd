// Paints each canvas from its entry in #plots, and shows the numbers under the pointer.
"use strict";

const root = document.documentElement;
const tip = document.getElementById("tip");
const specials = { inf: Infinity, "-inf": -Infinity, nan: NaN };
const plots = JSON.parse(document.getElementById("plots").textContent);
for (const grid of plots.flatMap((plot) => plot.grids)) {
  grid.cells = grid.cells.map((row) => row.map((cell) => specials[cell] ?? cell));
  const finite = Float64Array.from(grid.cells.flat().filter(Number.isFinite)).sort();
  // Colours of plain values ignore outliers, such as a mask of -1e9.
  const quantile = (share) => finite[Math.round(share * (finite.length - 1))] ?? 0;
  Object.assign(grid, { least: quantile(0), low: quantile(0.02), high: quantile(0.98), greatest: quantile(1) });
}

const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();
const share = (part, whole) => (part === 0 ? 0 : Math.max(0, Math.min(1, part / whole)));
const reach = (grid) => Math.max(-grid.least, grid.greatest);
const show = (value) => String(value).replace("Infinity", "inf");

// For each kind of heat map: from a grid, to a function from a value to a colour and its opacity.
const shades = {
  logits: (grid) => (value) =>
    value > 0 ? ["positive", 0.4 + 0.6 * share(value, grid.greatest)] : ["quiet", 0.3 * (1 - share(value, grid.low))],
  labels: () => (value) => (value > 0 ? ["positive", 0.9] : ["quiet", 0.06]),
  gradient: (grid) => (value) => [value > 0 ? "positive" : "negative", Math.sqrt(share(Math.abs(value), reach(grid)))],
  values: (grid) => (value) => ["quiet", 0.04 + 0.9 * share(value - grid.low, grid.high - grid.low)],
};

// Where cells outnumber pixels, the strongest colour wins the pixel.
function heatMap(grid, shade, width, height) {
  const [rows, columns] = [grid.cells.length, grid.cells[0].length];
  const image = new ImageData(Math.min(columns, width), Math.min(rows, height));
  const names = ["positive", "negative", "quiet", "invalid"];
  const palette = Object.fromEntries(names.map((name) => [name, colour(name).split(" ").map(Number)]));
  grid.cells.forEach((cells, row) => cells.forEach((value, column) => {
    const [name, opacity] = Number.isNaN(value) ? ["invalid", 1] : shade(value);
    const [x, y] = [Math.floor((column * image.width) / columns), Math.floor((row * image.height) / rows)];
    const at = 4 * (y * image.width + x);
    if (255 * opacity >= image.data[at + 3]) image.data.set([...palette[name], 255 * opacity], at);
  }));
  const layer = new OffscreenCanvas(image.width, image.height);
  layer.getContext("2d").putImageData(image, 0, 0);
  return layer;
}

function paintMap(context, plot, { width, height }) {
  const layer = (grid, shade) => {
    // The last cell may stand for fewer entries than the others, and then hangs over the edge.
    const overhang = (axis) => (Math.ceil(grid.extent[axis] / grid.step[axis]) * grid.step[axis]) / grid.extent[axis];
    context.drawImage(heatMap(grid, shade(grid), width, height), 0, 0, width * overhang(1), height * overhang(0));
  };
  context.imageSmoothingEnabled = false;
  if (plot.over !== null) {
    context.globalAlpha = 0.3;
    layer(plots[plot.over].grids[0], shades.values);
    context.globalAlpha = 1;
  }
  const sign = plot.descends ? -1 : 1;
  layer(plot.grids[0], (grid) => {
    const shade = shades[plot.kind](grid);
    return (value) => shade(sign * value);
  });
}

// Bars up to the greatest score of each span of frames, and down to the least.
function paintTrace(context, plot, { width, height }, limit) {
  const [least, greatest] = plot.grids;
  const edge = (column) => Math.round((width * column * least.step[1]) / least.extent[1]);
  const bars = (grid, name, shown) => {
    context.fillStyle = `rgb(${colour(name)})`;
    grid.cells[0].forEach((value, column) => {
      if (!shown(value)) return;
      const size = Number.isFinite(value) ? Math.sqrt(share(Math.abs(value), limit)) : 1;
      const length = Math.max(1, Math.round(0.44 * height * size));
      context.globalAlpha = Number.isFinite(value) ? 0.85 : 0.25;
      const span = Math.max(1, edge(column + 1) - edge(column));
      context.fillRect(edge(column), Math.round(height / 2), span, value > 0 ? -length : length);
    });
  };
  bars(greatest, "positive", (value) => value > 0);
  bars(least, "negative", (value) => value <= 0);
  bars(least, "invalid", Number.isNaN);
}

function paint(canvas) {
  if (!canvas.clientWidth || !canvas.clientHeight) return;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const plot = plots[canvas.dataset.plot];
  if (plot.kind === "trace") {
    // The nodes of a rule share a scale.
    const tree = [...canvas.closest(".rule").querySelectorAll("canvas")].flatMap((node) => plots[node.dataset.plot].grids);
    paintTrace(canvas.getContext("2d"), plot, canvas, Math.max(...tree.map((grid) => Math.max(-grid.low, grid.high))));
  } else {
    paintMap(canvas.getContext("2d"), plot, canvas);
  }
}

function addTicks(axis) {
  const length = Number(axis.dataset.length);
  const room = axis.classList.contains("down") ? axis.clientHeight / 40 : axis.clientWidth / 80;
  const least = Math.max(1, length / Math.max(1, room));
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
  axis.replaceChildren();
  for (let index = 0; index < length; index += step) {
    const tick = axis.appendChild(document.createElement("span"));
    tick.textContent = index;
    tick.style.setProperty("--at", `${(100 * (index + 0.5)) / length}%`);
  }
}

function addScale(legend) {
  const plot = plots[legend.dataset.scale];
  const [grid] = plot.grids;
  const [from, to] = plot.kind === "values" ? [grid.low, grid.high] : [Math.min(grid.least, 0), Math.max(grid.greatest, 0)];
  const stops = Array.from({ length: 17 }, (_, stop) => shades[plot.kind](grid)(from + ((to - from) * stop) / 16));
  const ramp = document.createElement("i");
  ramp.style.background = `linear-gradient(90deg, ${stops.map(([name, opacity]) => `rgb(var(--${name}) / ${opacity})`)})`;
  legend.append(show(from), ramp, show(to));
}

function describe(plot, across, down) {
  const { extent, step } = plot.grids[0];
  const cell = [down, across].map((at, axis) => Math.floor((Math.max(0, Math.min(at, 0.999999)) * extent[axis]) / step[axis]));
  const place = (axis) => {
    const [first, last] = [cell[axis] * step[axis], Math.min(extent[axis], (cell[axis] + 1) * step[axis]) - 1];
    return `${plot.axes[axis]} ${first}${last > first ? `–${last}` : ""}`;
  };
  const values = new Set(plot.grids.map((grid) => show(grid.cells[cell[0]][cell[1]])));
  const row = plot.rows[cell[0]] ?? (plot.axes[0] && place(0));
  return [row, place(1), [...values].join(" to ")].filter(Boolean).join("\n");
}

function track({ target, clientX, clientY }) {
  const plot = plots[target.dataset?.plot];
  tip.hidden = !plot;
  root.classList.toggle("tracking", Boolean(plot));
  if (!plot) return;
  const box = target.getBoundingClientRect();
  const across = (clientX - box.left) / box.width;
  root.style.setProperty("--cursor", `${100 * across}%`);
  tip.textContent = describe(plot, across, (clientY - box.top) / box.height);
  tip.style.left = `${Math.min(clientX + 14, root.clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

function keepDrawn(selector, draw) {
  const observer = new ResizeObserver((entries) => entries.forEach(({ target }) => draw(target)));
  for (const element of document.querySelectorAll(selector)) {
    draw(element);
    observer.observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(element));
  }
}

keepDrawn("canvas", paint);
keepDrawn(".ticks", addTicks);
document.querySelectorAll(".scale").forEach(addScale);
addEventListener("pointermove", track);
