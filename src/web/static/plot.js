// The frame of every plot. Its drawing is 100 by 100 and stretches to fit, while labels are text
// beside it; so nothing has to be measured.

/** @import { Child } from "./dom.js" */
import { h } from "./dom.js";
import * as format from "./format.js";

/** @typedef {{write: (value: number) => string, roundUp: (step: number) => number}} Unit */

const MAX_GRID_STEPS = 4;

/** 1, 2 or 5 times a power of ten. @param {number} step */
function roundUpDecimal(step) {
  const power = 10 ** Math.floor(Math.log10(step));
  return power * ([1, 2, 5].find((factor) => factor * power >= step) ?? 10);
}

const ROUND_SECONDS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** @satisfies {Record<string, Unit>} */
export const UNITS = {
  tasks: { write: format.compact, roundUp: (step) => roundUpDecimal(Math.max(step, 1)) },
  cpus: { write: format.decimal, roundUp: (step) => roundUpDecimal(Math.max(step, 0.5)) },
  bytes: { write: format.size, roundUp: (step) => 2 ** Math.ceil(Math.log2(Math.max(step, 2 ** 20))) },
  seconds: {
    write: format.duration,
    roundUp: (step) => step <= 2
      ? roundUpDecimal(Math.max(step, 0.001))
      : (ROUND_SECONDS.find((round) => round >= step) ?? 86400 * Math.ceil(step / 86400)),
  },
};

/**
 * A vertical axis from zero that holds `highest`.
 * @param {Unit} unit
 * @param {number} highest
 */
export function axis(unit, highest) {
  const step = unit.roundUp(highest / MAX_GRID_STEPS);
  const steps = Math.max(2, Math.ceil(highest / step - 1e-9));
  const y = (/** @type {number} */ value) => Number((100 - (100 * value) / (step * steps)).toFixed(2));
  const ticks = Array.from({ length: steps + 1 }, (_, place) => place * step);
  return { y, ticks: ticks.map((value) => ({ y: y(value), label: unit.write(value) })) };
}

/**
 * @param {object} plot
 * @param {string} plot.label
 * @param {{y: number, label: string}[]} plot.rows
 * @param {{x: number, label: string}[]} plot.columns
 * @param {Child[]} plot.drawing
 * @param {Child[]} [plot.overlay]
 * @param {import("./dom.js").Attributes} [plot.attributes] of the area that is drawn in
 */
export function frame({ label, rows, columns, drawing, overlay = [], attributes = {} }) {
  return h("div.plot", {}, h("div.area", { role: "img", "aria-label": label, ...attributes },
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.grid", { d: rows.map(({ y }) => `M0 ${y}H100`).join("") }), drawing),
    rows.map(({ y, label: text }) => h("span.row-label", { style: `top: ${y}%` }, text)),
    columns.map(({ x, label: text }) => h("span.column-label", { style: `left: ${x}%` }, text)),
    overlay));
}

/**
 * @param {string} tone
 * @param {string} name
 * @param {string} [value]
 */
export const legendEntry = (tone, name, value = "") =>
  h(`span.legend.${tone}`, {}, name, value && " ", value && h("b", {}, value));

/**
 * Where the pointer is in the element that hears of it, from 0 to 100.
 * @param {MouseEvent} event
 */
export function pointerPlace(event) {
  const box = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  return {
    x: (100 * (event.clientX - box.left)) / box.width,
    y: (100 * (event.clientY - box.top)) / box.height,
  };
}
