// Saves reports, and opens them as a colleague would.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import { Viewer, launch, write } from "./harness.mjs";

/** Opens a report in a browser of its own, which has never seen the capture. */
export async function inFreshBrowser(name, file, look) {
  const browser = await launch(name);
  try {
    const viewer = await Viewer.open(browser, pathToFileURL(file).href);
    await viewer.page.waitForSelector("body[data-state=ready], body[data-state=error]");
    await look(viewer);
    assert.deepEqual(await viewer.allProblems(), []);
  } finally {
    await browser.close();
  }
}

export async function saveReport(viewer, name, { isScoped = false, lists } = {}) {
  await viewer.click("#save-report");
  if (isScoped) await viewer.click("#report-scope");
  if (lists) assert.match(await viewer.text("#report-dialog"), lists);
  return write(name, (await viewer.saved("#confirm-report")).content);
}
