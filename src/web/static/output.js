// The end of a task's output, as it is written.

/** @import { Shell } from "../types.js" */
import { ApiError, request } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { card, empty } from "./parts.js";

const KEPT_BYTES = 64 * 1024;
const DRAW_PAUSE_MS = 100;

// A task that writes faster than anyone reads is not followed byte for byte: the stream is dropped,
// and the next refresh picks up at the end.
const MAX_STREAM_BYTES = 16 * KEPT_BYTES;

/** As a terminal would have left it, without colours and with progress bars redrawn. @param {string} text */
function readable(text) {
  return text
    // eslint-disable-next-line no-control-regex
    .replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")
    .split("\n")
    .map((line) => (line.split("\r").findLast(Boolean) ?? "").split("\t").map(format.printable).join("\t"))
    .join("\n");
}

export class OutputCard {
  #shell;
  /** @type {AbortController | null} */
  #reading = null;
  #source = "";
  #text = "";
  #isCut = false;
  #problem = "";
  #isFollowing = false;
  #sticksToEnd = true;

  /** @param {Shell} shell */
  constructor(shell) {
    this.#shell = shell;
  }

  /**
   * Does nothing if it is at it already, or has read it all.
   * @param {string} target
   * @param {boolean} isOver
   * @param {number} round which life of the task this is, since a retry starts its output afresh
   */
  show(target, isOver, round) {
    if (this.#reading && this.#source === `${target} ${round}`) return;
    this.rest();
    this.#source = `${target} ${round}`;
    const reading = (this.#reading = new AbortController());
    this.#isFollowing = !isOver;
    this.#read(`jobs/${target}/logs?tail_bytes=${KEPT_BYTES}&follow=${!isOver}`, reading.signal)
      .catch((error) => {
        if (reading.signal.aborted) return;
        const isVerdict = error instanceof ApiError && [404, 500].includes(error.status);
        if (isVerdict) [this.#text, this.#problem] = ["", error.message];
        // All is tried again at the next refresh, but a verdict on the file of a task that is over.
        if (!isVerdict || !isOver) this.rest();
      })
      .finally(this.#shell.draw);
  }

  rest() {
    this.#reading?.abort();
    this.#reading = null;
  }

  /**
   * @param {string} path
   * @param {AbortSignal} signal
   */
  async #read(path, signal) {
    const reader = (await request(path, { signal })).body?.getReader();
    this.#problem = "";
    const decoder = new TextDecoder();
    let text = "";
    for (let bytes = 0; reader && !signal.aborted;) {
      const { value } = await reader.read();
      bytes += value?.length ?? 0;
      text = (text + decoder.decode(value, { stream: value !== undefined })).slice(-KEPT_BYTES);
      this.#isCut = bytes >= KEPT_BYTES;
      this.#text = readable(this.#isCut ? text.slice(text.slice(0, -1).indexOf("\n") + 1) : text);
      this.#isFollowing &&= value !== undefined;
      if (!value) return;
      if (bytes > MAX_STREAM_BYTES) return this.rest();
      this.#shell.draw();
      await new Promise((resolve) => setTimeout(resolve, DRAW_PAUSE_MS));
    }
  }

  /** @param {import("./dom.js").Child} whose */
  view(whose) {
    const aside = [
      whose,
      this.#isCut && h("span", {}, `the last ${format.size(KEPT_BYTES)}`),
      this.#isFollowing && !this.#problem && h("span.legend.running", {}, "following"),
    ];
    if (this.#problem) {
      return card("Output", aside, empty("The output cannot be read", format.printable(this.#problem)));
    }
    if (!this.#text) return card("Output", aside, empty(this.#isFollowing ? "No output yet" : "No output"));
    return card("Output", aside, h("pre.output", {
      tabindex: 0,
      "aria-label": "The output's text",
      onscroll: ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
        this.#sticksToEnd = scrollHeight - scrollTop - clientHeight < 8;
      },
      after: (element) => {
        if (this.#sticksToEnd) element.scrollTop = element.scrollHeight;
      },
    }, this.#text));
  }
}
