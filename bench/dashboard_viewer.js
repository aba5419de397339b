// Keeps a page open for dashboard_bench.py. Each line of input is an address to go to. Once there,
// it prints how many calls to the API the page before had made since it was first drawn.

import { createInterface } from "node:readline";
import { launchChromium } from "./browser.js";

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
const callCount = () => page.evaluate(() => performance.getEntriesByType("resource").length);

for await (const address of createInterface({ input: process.stdin })) {
  const calls = await callCount();
  await page.goto(address);
  if (address !== "about:blank") await page.locator(".tiles").waitFor();
  await page.evaluate(() => performance.clearResourceTimings());
  console.log(calls);
}
await browser.close();
