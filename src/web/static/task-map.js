// An array as a grid of cells, each of one task or of several neighbours.

/** @import { Counts, Details, Job, Shell, TaskMap } from "../types.js" */
import { get } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { STATES, card, describeCounts, jobAddress, statesIn } from "./parts.js";
import { legendEntry } from "./plot.js";

export const MAP_CELLS = 1000;
const MAX_TASKS_SEARCHED = 1000;

// One failure among a thousand tasks must still be seen.
const LEAST_VISIBLE_SHARE = 0.25;

/** @param {Counts} cell */
function cellStyle(cell) {
  const states = statesIn(cell);
  if (states.length === 1) return `background: var(--${states[0]})`;
  const total = states.reduce((sum, state) => sum + (cell[state] ?? 0), 0);
  const shares = states.map((state) => Math.max((cell[state] ?? 0) / total, LEAST_VISIBLE_SHARE));
  const whole = shares.reduce((sum, share) => sum + share);
  let reached = 0;
  const bands = states.map((state, place) => {
    reached += (100 * shares[place]) / whole;
    return `var(--${state}) 0 ${reached.toFixed(0)}%`;
  });
  return `background: linear-gradient(to top, ${bands.join(", ")})`;
}

/** @param {Details} job */
function failureGroups({ id, failures }) {
  return failures.length > 0 && h("ul.failures", {}, failures.map((group) => h("li", {},
    h("span.cause", {}, format.failure(group)),
    h("span.remark", {},
      `${format.countOf(group.count, "task")}${group.count > group.examples.length ? ", such as" : ":"}`),
    group.examples.map((index) => h("a", { href: jobAddress(`${id}.${index}`) }, index)))));
}

export class TaskMapCard {
  /** @type {number | null} */
  #cursor = null;
  #shell;

  /** @param {Shell} shell */
  constructor(shell) {
    this.#shell = shell;
  }

  /**
   * @param {Details} job
   * @param {TaskMap} map
   */
  view(job, map) {
    const totals = Object.fromEntries(STATES.map((state) =>
      [state, map.cells.reduce((sum, cell) => sum + (cell[state] ?? 0), 0)]));
    const placeOf = (/** @type {Event} */ event) => {
      const place = /** @type {HTMLElement} */ (event.target).dataset.place;
      return place === undefined ? this.#cursor : Number(place);
    };
    return card("Tasks", statesIn(totals).map((state) => legendEntry(state, state, format.count(totals[state]))),
      h(`div.map.${map.cells.length > 200 ? "fine" : "coarse"}`, {
        tabindex: 0, role: "application", "aria-label": "Map of the tasks. Arrow keys move, and Enter opens.",
        onpointermove: (event) => this.#move(placeOf(event)),
        onpointerleave: () => this.#move(null),
        onfocus: () => this.#move(this.#cursor ?? 0),
        onblur: () => this.#move(null),
        onclick: (event) => this.#open(job, map, placeOf(event)),
        onkeydown: (event) => this.#onKey(event, job, map),
      }, map.cells.map((cell, place) =>
        h(place === this.#cursor ? "i.chosen" : "i", {
          style: cellStyle(cell), "data-place": place, "data-failed": cell.failed === map.tasks_per_cell,
        }))),
      h("p.footnote", { role: "status" }, this.#caption(map)),
      failureGroups(job));
  }

  /** @param {TaskMap} map */
  #caption({ cells, tasks_per_cell: size }) {
    if (this.#cursor === null) {
      return `Each cell is ${size === 1 ? "one task" : `${format.count(size)} tasks`}. Click one to open it.`;
    }
    const cell = cells[this.#cursor];
    return size === 1
      ? `Task ${cell.first_index}: ${statesIn(cell)[0]}`
      : `From task ${cell.first_index}: ${describeCounts(cell)}`;
  }

  /** @param {number | null} place */
  #move(place) {
    if (place === this.#cursor) return;
    this.#cursor = place;
    this.#shell.draw();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Job} job
   * @param {TaskMap} map
   */
  #onKey(event, job, map) {
    if (event.key === "Enter") return void this.#open(job, map, this.#cursor);
    const grid = /** @type {Element} */ (event.currentTarget);
    const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
    const { length } = map.cells;
    const step = {
      ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, Home: -length, End: length,
    }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    this.#move(Math.max(0, Math.min(length - 1, (this.#cursor ?? 0) + step)));
  }

  /**
   * Opens the cell's task that is most worth a look.
   * @param {Job} job
   * @param {TaskMap} map
   * @param {number | null} place
   */
  async #open({ id }, { cells, tasks_per_cell: size }, place) {
    if (place === null) return;
    const cell = cells[place];
    const state = cell.failed ? "failed" : "running";
    let index = cell.first_index;
    if (size > 1 && cell[state]) {
      /** @type {{tasks: Job[]}} */
      const { tasks } = await get(`jobs/${id}/tasks?from=${index}&limit=${Math.min(size, MAX_TASKS_SEARCHED)}`)
        .catch(() => ({ tasks: [] }));
      index = tasks.find((task) => task.state === state)?.index ?? index;
    }
    location.hash = jobAddress(`${id}.${index}`);
  }
}
