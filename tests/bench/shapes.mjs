#!/usr/bin/env node
// Shows how time and memory grow with size, on the traces that shapes.py writes.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { Cache } from './lib/cache.mjs';
import { census } from './lib/census.mjs';
import stepscope from './lib/contenders/stepscope.mjs';
import { markdown, quantile, summarise } from './lib/report.mjs';
import { runOnce } from './lib/run.mjs';

const text = { type: 'string' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { cache: text, stepscope: text, shots: text, only: text, runs: { ...text, default: '3' } },
});
if (!values.cache || !values.stepscope || positionals.length !== 1) {
  console.error('usage: node shapes.mjs --cache DIR --stepscope PAGE [--only SHAPE] [--runs N] [--shots DIR] FOLDER');
  process.exit(2);
}
const options = { ...values, cache: new Cache(values.cache), timeout: 600, maxBytes: os.totalmem() * 0.75 };

async function measure(name) {
  const [input, runs] = [await census(path.resolve(positionals[0], name), options.cache), []];
  while (runs.length < Number(values.runs)) runs.push(await runOnce(stepscope, input, options));
  const { status, notes, seconds, peakMB, slices, frameP95Ms } = summarise(stepscope, input, runs);
  if (status !== 'ok') throw new Error(`${name}: ${notes.join('; ')}`);
  const allPages = (run) => Object.values(run.pages).reduce((sum, { opened, scoped }) => sum + opened + scoped, 0);
  return { slices, seconds, peakMB, frameP95Ms, pages: quantile(runs.map(allPages), 0.5) };
}

const shapes = new Set(fs.readdirSync(positionals[0]).map((name) => name.split('.')[0]));
const rows = [['shape', 'slices', 'first view, s', 'peak MB', 'all pages, s', 'frame p95, ms']];
for (const shape of [...shapes].filter((shape) => shape === (values.only ?? shape))) {
  const [fifth, full] = [await measure(`${shape}.fifth.json.gz`), await measure(`${shape}.full.json.gz`)];
  const growth = (key, digits) => `${fifth[key].toFixed(digits)} to ${full[key].toFixed(digits)} (${(full[key] / fifth[key]).toFixed(1)}x)`;
  rows.push([shape, full.slices.toLocaleString('en-US'), growth('seconds', 2), growth('peakMB', 0), growth('pages', 1), full.frameP95Ms.toFixed(0)]);
  console.error(`  ${rows.at(-1).join(', ')}`);
}
console.log(['', 'From a fifth of the size to all of it', '', ...markdown(rows)].join('\n'));
