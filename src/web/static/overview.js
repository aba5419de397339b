/** @import { Activity, Details, Job, JobPage, Page, Shell, Status, Worker } from "../types.js" */
import { activityCharts } from "./activity-charts.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { elapsedSeconds, isFinal, isWholeArray } from "./job-facts.js";
import { allocationsCard, workersCard } from "./machines.js";
import { card, choice, empty, jobLink, meter, progress, relativeTime, sentence, table, tile } from "./parts.js";

const ROWS = 5;
const PACE_STEPS = 12;

/** @type {[string, string][]} */
const WINDOWS = [["10m", "10 min"], ["2h", "2 hours"], ["24h", "24 hours"], ["7d", "7 days"]];

/**
 * @param {Status} status
 * @param {Activity} activity
 * @param {string} windowName
 */
function tiles({ workers, running_tasks, unfinished_tasks, unfinished_jobs }, { steps }, windowName) {
  /** @type {<T>(items: T[], amount: (item: T) => number) => number} */
  const sum = (items, amount) => items.reduce((total, item) => total + amount(item), 0);
  const ofWorkers = (/** @type {(worker: Worker) => number} */ amount) => sum(workers, amount);
  const recent = steps.slice(-PACE_STEPS);
  const perMinute = (60 * sum(recent, (step) => step.succeeded + step.failed)) /
    Math.max(1, sum(recent, (step) => step.observed_s));
  const succeeded = sum(steps, (step) => step.succeeded);
  const failed = sum(steps, (step) => step.failed);
  const grantedBytes = ofWorkers(({ granted }) => granted.memory_bytes);
  return h("div.tiles", {},
    tile("Running", format.count(running_tasks),
      `on ${format.countOf(workers.filter((worker) => worker.running_tasks > 0).length, "worker")}`),
    tile("Not started", format.count(unfinished_tasks - running_tasks),
      format.countOf(unfinished_jobs, "unfinished job")),
    tile(`Succeeded in ${windowName}`, format.count(succeeded), `lately ${format.decimal(perMinute)} a minute`),
    tile(`Failed in ${windowName}`, format.count(failed),
      failed > 0 ? `${format.decimal((100 * failed) / (failed + succeeded))}% of runs` : "no failures",
      failed > 0 ? "failed" : "plain"),
    tile("CPUs in use", format.decimal(ofWorkers(({ used }) => used.cpus)),
      `of ${format.count(ofWorkers(({ granted }) => granted.cpus))} granted`),
    tile("Memory in use", format.size(ofWorkers(({ used }) => used.memory_bytes)),
      grantedBytes > 0 ? `of ${format.size(grantedBytes)} granted` : "none was requested"));
}

/** @param {Job} job */
function timing(job) {
  const left = job.time_left_s;
  return left === null
    ? `for ${format.duration(Math.round(elapsedSeconds(job) ?? 0))}`
    : `${format.duration(left)} left`;
}

/** @param {Job} job */
function progressOf(job) {
  if (isWholeArray(job)) return progress(job);
  const whole = job.requested.time_limit_s;
  if (whole === null || job.attempts > 1) return null;
  return meter({ used: elapsedSeconds(job) ?? 0, granted: 0, whole }, `limit ${format.duration(whole)}`);
}

/** @param {Job[]} jobs */
function runningCard(jobs) {
  return card("Running jobs", h("a", { href: "#/jobs?state=running" }, "All running"), jobs.length === 0
    ? empty("Nothing is running", "`drover submit -- COMMAND` queues a job.")
    : table(["Job", "Progress", "Time>"], jobs.map((job) => ({
      key: job.id,
      cells: [jobLink(job), progressOf(job), timing(job)],
    }))));
}

/** @param {(Job | Details)[]} jobs */
function failuresCard(jobs) {
  return card("Recent failures", h("a", { href: "#/jobs?state=failures" }, "All failures"), jobs.length === 0
    ? empty("Nothing has failed")
    : table(["Job", "Cause", "Tasks>", "When>"], jobs.map((job) => ({
      key: job.id,
      cells: [
        jobLink(job),
        h("span.cause", {}, ("failures" in job ? job.failures.slice(0, 2) : [job]).map(format.failure).join(", ")),
        format.count(job.tasks.failed),
        job.failed_at && relativeTime(job.failed_at),
      ],
    }))));
}

/** @param {Status} status */
function problems(status) {
  const ofEngines = status.engines.flatMap(({ name, pause_reason, complaint }) => {
    if (pause_reason) return [`The engine ${name} is paused: ${pause_reason}`];
    return complaint ? [`The site of the engine ${name} says: ${complaint}`] : [];
  });
  return [...status.problems, ...ofEngines].map((problem) => h("p.notice", {}, sentence(format.printable(problem))));
}

/**
 * @param {URLSearchParams} query
 * @param {Shell} shell
 * @returns {Page}
 */
export function overviewPage(query, shell) {
  let span = WINDOWS.find(([value]) => value === query.get("window"))?.[0] ?? WINDOWS[0][0];
  /** @type {{status: Status, activity: Activity, span: string, running: Job[], failed: Job[]} | null} */
  let data = null;
  /** @type {import("./activity-charts.js").Cursor} */
  const cursor = {
    slot: null,
    move(slot) {
      if (slot === cursor.slot) return;
      cursor.slot = slot;
      shell.draw();
    },
  };

  /** @param {string} chosen */
  function chooseSpan(chosen) {
    span = chosen;
    shell.setAddress(`#/?window=${span}`);
    shell.refresh();
  }

  return {
    section: "overview",
    title: () => "Overview",
    async load(signal) {
      /** @type {[Status, Activity, JobPage, {jobs: Job[]}]} */
      const [status, activity, running, failing] = await Promise.all([
        get("status", signal),
        get(`activity?window=${span}`, signal),
        get(`jobs?state=running&limit=${ROWS}`, signal),
        get("failures", signal),
      ]);
      // A listing gives a cause only for a job that has failed as a whole.
      const failed = await Promise.all(failing.jobs.map((job) =>
        (isFinal(job) && job.cause ? job : get(`jobs/${job.id}`, signal))));
      data = { status, activity, span, running: running.jobs, failed };
    },
    view() {
      if (!data) return null;
      const { status, activity } = data;
      return [
        h("div.heading", {},
          h("h1", {}, "Overview", h("span.remark", {}, format.printable(status.server.host))),
          choice("Period", WINDOWS, span, chooseSpan)),
        ...problems(status),
        tiles(status, activity, new Map(WINDOWS).get(data.span) ?? ""),
        h("div.pairs", {}, runningCard(data.running), failuresCard(data.failed), activityCharts(activity, cursor)),
        workersCard(status.workers),
        allocationsCard(status.engines),
      ];
    },
  };
}
