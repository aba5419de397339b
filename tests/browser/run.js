// Runs one scenario for tests/e2e/test_web_dashboard.py. Both ways, a line is a JSON string: first
// the dashboard's address comes in; then each command that goes out is answered with its output.
//
// A scenario also fails on an error in the page, and on a request to anywhere else.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { launchChromium } from "./browser.js";

const PATIENCE_MS = 60_000;

const input = createInterface({ input: process.stdin });
const lines = input[Symbol.asyncIterator]();
const receive = async () => JSON.parse((await lines.next()).value);

function shell(command) {
  console.log(JSON.stringify(command));
  return receive();
}

const link = await receive();
const { default: scenario } = await import(`./scenarios/${process.argv[2]}.js`);
const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
page.setDefaultTimeout(PATIENCE_MS);

const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => {
  if (!message.text().startsWith("Failed to load resource")) faults.push(message.text());
});
page.on("request", (request) => {
  if (new URL(request.url()).origin !== new URL(link).origin) faults.push(`fetched ${request.url()}`);
});

const card = (name) => page.getByRole("region", { name, exact: true });
const tile = (name) => page.getByRole("group", { name, exact: true }).locator(".value");
const button = (name) => page.getByRole("button", { name, exact: true });
const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();

try {
  await scenario({ page, link, shell, card, tile, button, shows });
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(faults, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
  input.close();
}
