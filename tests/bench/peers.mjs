#!/usr/bin/env node
// Opens the same profiles in Stepscope and its peers, and compares them.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { Cache } from './lib/cache.mjs';
import { census } from './lib/census.mjs';
import gunzip from './lib/contenders/gunzip.mjs';
import hta from './lib/contenders/hta.mjs';
import jsonParse from './lib/contenders/json-parse.mjs';
import perfetto from './lib/contenders/perfetto.mjs';
import stepscope from './lib/contenders/stepscope.mjs';
import xprofOverview from './lib/contenders/xprof-overview.mjs';
import xprofTrace from './lib/contenders/xprof-trace.mjs';
import { pagesTable, summarise, table } from './lib/report.mjs';
import { runOnce } from './lib/run.mjs';

const CONTENDERS = [gunzip, jsonParse, perfetto, hta, xprofOverview, xprofTrace, stepscope];

const USAGE = `usage: node peers.mjs --cache DIR [options] FILE...
  --cache DIR       where the peers are installed on first use, and where runs keep their files
  --only a,b        of: ${CONTENDERS.map((c) => c.name).join(', ')}
  --stepscope PAGE  the built index.html; without it only the peers run
  --runs N          runs of each contender on each file (3)
  --pause S         seconds between the start of a page and the choice of the file (0)
  --timeout S       seconds allowed for one run (300)
  --max-memory GB   memory allowed for one run (three quarters of the machine's)
  --shots DIR       save a screenshot of each page at the end of its run
  --json            print JSON, with every run's figures, instead of tables`;

function readOptions() {
  const { values, positionals: files } = parseArgs({
    allowPositionals: true,
    options: {
      cache: { type: 'string' },
      only: { type: 'string' },
      stepscope: { type: 'string' },
      runs: { type: 'string', default: '3' },
      pause: { type: 'string', default: '0' },
      timeout: { type: 'string', default: '300' },
      'max-memory': { type: 'string', default: String((os.totalmem() * 0.75) / 1e9) },
      shots: { type: 'string' },
      json: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return { help: true };
  const positive = (name) => {
    if (!(Number(values[name]) > 0)) throw new Error(`--${name} must be a number above 0`);
    return Number(values[name]);
  };
  if (!values.cache) throw new Error('--cache is required');
  if (!files.length) throw new Error('no FILE given');
  for (const file of [...files, values.stepscope].filter(Boolean)) {
    if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) throw new Error(`no such file: ${file}`);
  }
  const named = values.only?.split(',').map((name) => {
    const contender = CONTENDERS.find((c) => c.name === name);
    if (!contender) throw new Error(`no such contender: ${name}`);
    if (contender === stepscope && !values.stepscope) throw new Error('stepscope needs --stepscope');
    return contender;
  });
  return {
    ...values,
    files,
    contenders: named ?? CONTENDERS.filter((c) => c !== stepscope || values.stepscope),
    cache: new Cache(values.cache),
    runs: positive('runs'),
    timeout: positive('timeout'),
    maxBytes: positive('max-memory') * 1e9,
  };
}

/** Contenders take turns, so that a change in the machine's load affects all of them equally. */
async function compare(input, options) {
  const runs = new Map(options.contenders.filter((c) => c.reads(input)).map((c) => [c, []]));
  for (let round = 1; round <= options.runs; round++) {
    for (const [contender, done] of runs) {
      if (done.at(-1)?.failure) continue;
      const run = await runOnce(contender, input, options);
      done.push(run);
      const outcome = run.failure ? run.failure.status : `${run.seconds.toFixed(2)} s`;
      console.error(`  ${input.name}, ${contender.name}, run ${round}: ${outcome}`);
    }
  }
  return [...runs].map(([contender, done]) => summarise(contender, input, done));
}

async function main() {
  let options;
  const inputs = [];
  try {
    options = readOptions();
    if (options.help) return console.log(USAGE);
    for (const file of options.files) inputs.push(await census(path.resolve(file), options.cache));
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }

  const machine = {
    cpu: os.cpus()[0]?.model,
    cores: os.availableParallelism(),
    memoryGB: Math.round(os.totalmem() / 1e9),
    loadAtStart: os.loadavg()[0],
  };
  if (!options.json) {
    console.log(`${machine.cpu}, ${machine.cores} cores, ${machine.memoryGB} GB, load ${machine.loadAtStart}`);
  }
  const files = [];
  for (const input of inputs) {
    const results = await compare(input, options);
    files.push({ ...input, results });
    if (!options.json) console.log(`\n${table(input, results)}`);
  }
  console.log(options.json ? JSON.stringify({ machine, files }, null, 2) : `\n${pagesTable(files)}`);

  const ours = files.flatMap((file) => file.results).filter((r) => r.contender === stepscope.name);
  if (ours.some((r) => r.status !== 'ok' || r.blockedRequests > 0)) process.exitCode = 1;
}

await main();
