#!/usr/bin/env node
// Opens a job that job.py wrote, and times selections on the System page.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { installBrowser, openPage, saveShot, timeOpening } from './lib/browser.mjs';
import { Cache } from './lib/cache.mjs';
import { untilReady } from './lib/contenders/stepscope.mjs';
import { untilAnswered } from './lib/pages.mjs';
import { markdown, quantile } from './lib/report.mjs';
import { runOnce } from './lib/run.mjs';

const USAGE = 'usage: node job.mjs --cache DIR --stepscope PAGE [--runs N] [--shots DIR] FOLDER';
// Each entry has a name, the start positions of its drags and their length, as fractions of the chart's
// width. All drags differ, so no response comes from a cache.
const SELECTIONS = [
  ['1% of the job', [0.5, 0.1, 0.3, 0.7, 0.9], 0.01],
  ['10% of the job', [0.45, 0.1, 0.25, 0.65, 0.8], 0.1],
  ['80% of the job', [0.1, 0.11, 0.12, 0.13, 0.14], 0.8],
];
const TABS = ['system', 'system?table=heat-map', 'system?table=histograms', 'system?table=system-summary'];

// This runs in the page. It measures from the mouse release until the frame with all responses is painted.
function watchSelection() {
  window.benchSelection = (async () => {
    const before = document.querySelector('#selected-range')?.textContent;
    const { timeStamp } = await new Promise((resolve) => addEventListener('pointerup', resolve, { capture: true, once: true }));
    let end;
    for (let quiet = 0; quiet < 3; ) {
      const isBusy = await new Promise((resolve) =>
        requestAnimationFrame(() => setTimeout(resolve, 0, document.querySelector('.workspace.busy'))),
      );
      quiet = isBusy ? 0 : quiet + 1;
      if (quiet === 1) end = performance.now();
    }
    const events = Number(document.querySelector('[data-events]:has(> * #dataloaders)')?.dataset.events);
    if (document.querySelector('#selected-range')?.textContent === before || !(events > 0)) throw new Error('the drag selected nothing');
    return end - timeStamp;
  })();
}

async function select(page, from, length) {
  const chart = page.locator('#metric-0');
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width } = await chart.boundingBox();
  await page.mouse.move(x + from * width, y + 40);
  await page.mouse.down();
  await page.mouse.move(x + (from + length) * width, y + 40, { steps: 4 });
  await page.waitForTimeout(100);
  await page.evaluate(watchSelection);
  await page.mouse.up();
  return page.evaluate(() => window.benchSelection);
}

async function measure(run) {
  const page = await openPage(run, pathToFileURL(path.resolve(run.options.stepscope)).href);
  page.on('pageerror', (error) => run.fail(new Error(`uncaught in the page: ${error.message}`)));
  await page.waitForSelector('body[data-state="empty"]', { state: 'attached' });
  const { seconds } = await timeOpening(run, page, 'input#open-folder', untilReady);
  const mebibytes = () => [(run.memory.peakMB() * 1e6) / 2 ** 20];
  const figures = { 'First view, s': [seconds], 'Peak memory when open, MiB': mebibytes() };

  await page.evaluate(untilAnswered, '#/health');
  const samples = Number((await page.innerText('main .muted')).match(/([\d,]+) samples/)[1].replaceAll(',', ''));
  if (samples !== run.input.samples) throw new Error(`${samples} of ${run.input.samples} samples were read`);
  for (const route of TABS) figures[`#/${route}, ms`] = [1000 * (await page.evaluate(untilAnswered, `#/${route}`))];
  await page.evaluate(untilAnswered, '#/system');
  for (const [name, starts, length] of SELECTIONS) {
    const times = (figures[`Selection of ${name}, ms`] = []);
    for (const from of starts) times.push(await select(page, from, length));
  }
  await saveShot(run, page);
  return { figures: { ...figures, 'Peak memory after all, MiB': mebibytes() } };
}

function countSamples(folder) {
  const files = fs.readdirSync(path.join(folder, 'system'), { recursive: true }).filter((file) => file.endsWith('.json'));
  let lines = 0;
  for (const file of files) {
    const bytes = fs.readFileSync(path.join(folder, 'system', file));
    for (let at = bytes.indexOf('\n'); at >= 0; at = bytes.indexOf('\n', at + 1)) lines++;
  }
  return lines;
}

const text = { type: 'string' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { cache: text, stepscope: text, shots: text, runs: { ...text, default: '3' } },
});
if (!values.cache || !values.stepscope || positionals.length !== 1) {
  console.error(USAGE);
  process.exit(2);
}
const input = { name: 'job', path: path.resolve(positionals[0]), samples: countSamples(positionals[0]) };
const options = { ...values, cache: new Cache(values.cache), timeout: 600, maxBytes: os.totalmem() * 0.75 };
console.log(`${input.samples.toLocaleString('en-US')} samples; load ${os.loadavg()[0]}`);
const runs = [];
for (let round = 0; round < Number(values.runs); round++) {
  const { figures, failure, blocked } = await runOnce({ name: 'stepscope', install: installBrowser, measure }, input, options);
  if (failure || blocked.length) throw new Error(failure?.reason ?? `a request for ${blocked[0]}`);
  runs.push(figures);
}
const row = (name) => [name, ...[0.5, 0, 1].map((share) => quantile(runs.flatMap((run) => run[name]), share).toFixed(1))];
console.log(['', ...markdown([['figure', 'median', 'min', 'max'], ...Object.keys(runs[0]).map(row)]), ''].join('\n'));
