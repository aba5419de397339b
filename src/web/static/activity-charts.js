// The overview's charts over time. They share one cursor, which the pointer or the arrow keys move.

/** @import { Activity, Step } from "../types.js" */
/** @import { Unit } from "./plot.js" */
import { h } from "./dom.js";
import * as format from "./format.js";
import { card } from "./parts.js";
import { UNITS, axis, frame, legendEntry, pointerPlace } from "./plot.js";

/** @typedef {{field: Exclude<keyof Step, "start">, name: string, tone: string}} Series */
/** @typedef {{title: string, unit: Unit, series: Series[], isStacked?: boolean}} Chart */
/** @typedef {{slot: number | null, move: (slot: number | null) => void}} Cursor */

/** @type {Chart[]} */
const CHARTS = [
  { title: "Tasks finished", unit: UNITS.tasks, isStacked: true, series: [
    { field: "failed", name: "failed", tone: "failed" },
    { field: "cancelled", name: "cancelled", tone: "cancelled" },
    { field: "succeeded", name: "succeeded", tone: "succeeded" },
  ] },
  { title: "Queue depth", unit: UNITS.tasks, series: [
    { field: "unstarted_tasks", name: "not started", tone: "waiting" },
    { field: "running_tasks", name: "running", tone: "running" },
  ] },
  { title: "CPUs", unit: UNITS.cpus, series: [
    { field: "offered_cpus", name: "offered", tone: "limit" },
    { field: "granted_cpus", name: "granted", tone: "grant" },
    { field: "used_cpus", name: "used", tone: "running" },
  ] },
  { title: "Memory", unit: UNITS.bytes, series: [
    { field: "granted_memory_bytes", name: "granted", tone: "grant" },
    { field: "used_memory_bytes", name: "used", tone: "running" },
  ] },
];

const SLOTS_PER_LABEL = { 5: 24, 60: 30, 900: 24, 7200: 12 };

/** A place for each step of the window, empty where no server ran. */
class Slots {
  /** @param {Activity} activity */
  constructor({ step_s, step_count, steps }) {
    this.stepMs = step_s * 1000;
    this.startMs = Date.parse(steps[steps.length - 1].start) - (step_count - 1) * this.stepMs;
    /** @type {(Step | null)[]} */
    this.steps = new Array(step_count).fill(null);
    for (const step of steps) {
      if (step.observed_s > 0) this.steps[(Date.parse(step.start) - this.startMs) / this.stepMs] = step;
    }
  }

  /** @param {number} slot */
  x(slot) {
    return Number(((100 * slot) / this.steps.length).toFixed(2));
  }

  /** Round times of the local day. */
  labels() {
    const everyMs = this.stepMs * (Reflect.get(SLOTS_PER_LABEL, this.stepMs / 1000) ?? 24);
    const zoneMs = new Date(this.startMs).getTimezoneOffset() * 60_000;
    const labels = [];
    let timeMs = Math.ceil((this.startMs - zoneMs) / everyMs) * everyMs + zoneMs;
    for (; timeMs < this.startMs + this.steps.length * this.stepMs; timeMs += everyMs) {
      labels.push({
        x: this.x((timeMs - this.startMs) / this.stepMs),
        label: everyMs < 86_400_000 ? format.moment(timeMs).slice(-8, -3) : format.day(timeMs),
      });
    }
    return labels;
  }
}

/**
 * @param {Step | null} step
 * @param {Series[]} series
 */
const sumOf = (step, series) => series.reduce((sum, { field }) => sum + (step?.[field] ?? 0), 0);

/**
 * @param {Series[]} series
 * @param {Slots} slots
 * @param {(value: number) => number} y
 */
function bars(series, slots, y) {
  return series.map(({ field, tone }, layer) => h(`path.bars.${tone}`, {
    d: slots.steps.map((step, slot) => {
      if (!step?.[field]) return "";
      const base = sumOf(step, series.slice(0, layer));
      const top = Math.min(y(base + step[field]), y(base) - 1);
      return `M${slots.x(slot + 0.1)} ${y(base)}V${top}H${slots.x(slot + 0.9)}V${y(base)}Z`;
    }).join(""),
  }));
}

/**
 * @param {Series[]} series
 * @param {Slots} slots
 * @param {(value: number) => number} y
 */
function areas(series, slots, y) {
  return series.flatMap(({ field, tone }) => {
    let line = "";
    let area = "";
    slots.steps.forEach((step, slot) => {
      if (!step) return;
      const level = y(step[field]);
      if (!slots.steps[slot - 1]) {
        line += `M${slots.x(slot)} ${level}`;
        area += `M${slots.x(slot)} 100V${level}`;
      }
      const isLast = !slots.steps[slot + 1];
      const stretch = `L${slots.x(slot + 0.5)} ${level}${isLast ? `H${slots.x(slot + 1)}` : ""}`;
      line += stretch;
      area += isLast ? `${stretch}V100Z` : stretch;
    });
    return [h(`path.fill.${tone}`, { d: area }), h(`path.line.${tone}`, { d: line })];
  });
}

/**
 * At the cursor; without one, the total or the latest.
 * @param {Chart} chart
 * @param {Slots} slots
 * @param {number | null} slot
 */
function readings({ series, unit, isStacked }, slots, slot) {
  const known = slots.steps.filter((step) => step !== null);
  const steps = slot === null ? known.slice(isStacked ? 0 : -1) : [slots.steps[slot]];
  return series.map((one) => {
    const value = steps.reduce((sum, step) => sum + sumOf(step, [one]), 0);
    return { ...one, text: unit === UNITS.tasks ? format.count(value) : unit.write(value) };
  });
}

/**
 * @param {Cursor} cursor
 * @param {number} count
 */
function cursorControls({ slot, move }, count) {
  const moveWithin = (/** @type {number} */ to) => move(Math.max(0, Math.min(count - 1, to)));
  return {
    tabindex: 0,
    onpointermove: (/** @type {MouseEvent} */ event) =>
      moveWithin(Math.floor((pointerPlace(event).x * count) / 100)),
    onpointerleave: () => move(null),
    onblur: () => move(null),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && !event.altKey) moveWithin((slot ?? count) + step);
    },
  };
}

/**
 * @param {Activity} activity
 * @param {Cursor} cursor
 */
export function activityCharts(activity, cursor) {
  const slots = new Slots(activity);
  const { slot } = cursor;
  return CHARTS.map((chart) => {
    const { title, unit, series, isStacked } = chart;
    const groups = isStacked ? [series] : series.map((one) => [one]);
    const heights = slots.steps.flatMap((step) => groups.map((group) => sumOf(step, group)));
    const { y, ticks } = axis(unit, Math.max(...heights));
    const values = readings(chart, slots, slot);
    // The mean of the latest step would seem to contradict the tiles, which tell of this moment.
    const hasFigures = isStacked || slot !== null;
    const legend = values.map(({ tone, name, text }) => legendEntry(tone, name, hasFigures ? text : ""));
    return card(title, legend, frame({
      label: `${title}: ${values.map(({ name, text }) => `${text} ${name}`).join(", ")}`,
      rows: ticks,
      columns: slots.labels(),
      drawing: (isStacked ? bars : areas)(series, slots, y),
      overlay: [
        isStacked && h("span.unit", {}, `per ${format.duration(activity.step_s)}`),
        slot !== null && h("div.cursor", { style: `left: ${slots.x(slot + 0.5)}%` },
          h("span", {}, format.moment(slots.startMs + slot * slots.stepMs))),
      ],
      attributes: cursorControls(cursor, slots.steps.length),
    }));
  });
}
