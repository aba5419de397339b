// Run time and peak memory, against what was asked for.

/** @import { Attempt, Details, Sample, Samples, Shell } from "../types.js" */
import { h } from "./dom.js";
import * as format from "./format.js";
import { card, jobAddress, meter } from "./parts.js";
import { UNITS, axis, frame, legendEntry, pointerPlace } from "./plot.js";

const MEASURES = /** @type {const} */ ([
  { title: "Run time", used: "wall_s", asked: "time_limit_s", word: "limit", unit: UNITS.seconds,
    cause: "time_limit" },
  { title: "Peak memory", used: "peak_memory_bytes", asked: "memory_bytes", word: "request", unit: UNITS.bytes,
    cause: "out_of_memory" },
]);

// A request further above the tasks than this would press them all flat.
const MAX_HEADROOM = 12;

/** For a job that is no array, or one task: a bar for each attempt. @param {Attempt[]} attempts */
export function attemptPlots(attempts) {
  return MEASURES.map(({ title, used, asked, word, unit, cause }) => {
    const bars = attempts.flatMap((attempt) => {
      const soFar = used === "wall_s" && attempt.started_at ? format.secondsSince(attempt.started_at) : null;
      const value = attempt.used[used] ?? soFar;
      return value === null ? [] : [{ attempt, value, limit: attempt.requested[asked] }];
    });
    if (attempts.length === 1 && attempts[0].requested[asked] === null) return null; // nothing to compare
    const whole = Math.max(...bars.flatMap(({ value, limit }) => [value, limit ?? 0]));
    return card(title, [legendEntry("running", "used"), legendEntry("mark", word)],
      bars.length === 0 && h("p.footnote", {}, "This is known once the attempt has ended."),
      bars.map(({ attempt, value, limit }) => h("div.attempt-bar", {},
        h("span", {}, `Attempt ${attempt.number}`),
        meter({ used: value, granted: limit ?? 0, whole },
          limit ? `${unit.write(value)} of ${unit.write(limit)}` : `${unit.write(value)}, no ${word}`,
          attempt.cause === cause ? "failed" : "running"))));
  });
}

/** For an array: a dot for each task, or for a sample of them. */
export class ArrayPlots {
  /** @type {Sample | null} */
  #chosen = null;
  #shell;

  /** @param {Shell} shell */
  constructor(shell) {
    this.#shell = shell;
  }

  /**
   * @param {Details} job
   * @param {Samples} found
   */
  view(job, found) {
    return found.samples.length === 0 ? [] : MEASURES.map((measure) => this.#plot(job, found, measure));
  }

  /**
   * @param {Details} job
   * @param {Samples} found
   * @param {typeof MEASURES[number]} measure
   */
  #plot(job, { samples, attempts }, { title, used, asked, word, unit }) {
    const values = samples.map((sample) => sample[used]).sort((left, right) => left - right);
    const [median, highest] = [values[values.length >> 1], values[values.length - 1]];
    const limit = job.requested[asked];
    const isLimitInView = limit !== null && limit <= highest * MAX_HEADROOM;
    const { y, ticks } = axis(unit, Math.max(highest, isLimitInView ? limit : 0));
    const [first, last] = [samples[0].index, samples[samples.length - 1].index];
    const x = (/** @type {number} */ index) =>
      (last === first ? 50 : Number((2 + (96 * (index - first)) / (last - first)).toFixed(2)));
    const dots = (/** @type {Sample[]} */ some) =>
      some.map((sample) => `M${x(sample.index)} ${y(sample[used])}h0`).join("");
    const nearest = (/** @type {MouseEvent} */ event) => {
      const place = pointerPlace(event);
      // A plot is about four times as wide as it is high.
      const distance = (/** @type {Sample} */ one) => Math.hypot(4 * (x(one.index) - place.x), y(one[used]) - place.y);
      return samples.reduce((best, one) => (distance(one) < distance(best) ? one : best));
    };
    const chosen = this.#chosen;
    const marks = new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(first + share * (last - first))));
    return card(title, [
      chosen
        ? legendEntry(chosen.state, `task ${chosen.index}`, unit.write(chosen[used]))
        : legendEntry("succeeded", "median", unit.write(median)),
      legendEntry("limit", word, limit === null ? "none" : unit.write(limit)),
    ], frame({
      label: `${title} by task: median ${unit.write(median)}, highest ${unit.write(highest)}`,
      rows: ticks,
      columns: [...marks].map((index) => ({ x: x(index), label: String(index) })),
      drawing: [
        isLimitInView && h("path.line.limit", { d: `M0 ${y(limit)}H100` }),
        ...["succeeded", "cancelled", "failed"].map((state) =>
          h(`path.dots.${state}`, { d: dots(samples.filter((sample) => sample.state === state)) })),
        chosen && h(`path.dots.chosen.${chosen.state}`, { d: dots([chosen]) }),
      ],
      overlay: [h("span.unit", {}, [
        samples.length < attempts && `${format.count(samples.length)} of ${format.count(attempts)} runs`,
        limit !== null && !isLimitInView && `the ${word} is far above`,
      ].filter(Boolean).join("; "))],
      attributes: {
        class: "area clickable",
        onpointermove: (event) => this.#choose(nearest(event)),
        onpointerleave: () => this.#choose(null),
        onclick: (event) => location.assign(jobAddress(`${job.id}.${nearest(event).index}`)),
      },
    }));
  }

  /** @param {Sample | null} sample */
  #choose(sample) {
    if (sample === this.#chosen) return;
    this.#chosen = sample;
    this.#shell.draw();
  }
}
