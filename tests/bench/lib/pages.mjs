// Times each of Stepscope's pages: when it is first opened, and after a change of scope.

const ROUTES = [
  'ops',
  'overview',
  'ops?table=op-shapes',
  'ops?table=op-stacks',
  'layers',
  'layers?table=call-tree&side=host',
  'layers?table=callers&side=host',
  'kernels',
  'idle',
  'input',
  'memory',
  'roofline',
  'distributed',
  'system',
  'health',
  // A scope on the timeline is an area, and lists its names.
  'timeline',
  'timeline?find=e',
];

// Runs in the page. One answer can lead to another question, so it waits for three quiet frames.
export async function untilAnswered(hash) {
  const start = performance.now();
  location.hash = hash;
  await new Promise((resolve) => addEventListener('hashchange', resolve, { once: true }));
  let end;
  for (let quiet = 0; quiet < 3; ) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    quiet = document.querySelector('.workspace.busy') ? 0 : quiet + 1;
    if (quiet === 1) end = performance.now();
  }
  if (document.body.dataset.state !== 'ready') throw new Error(`${hash}: ${document.querySelector('[role=alert]')?.innerText}`);
  return (end - start) / 1000;
}

// Runs in the page, on Overview.
function lengthOfRun() {
  const fact = [...document.querySelectorAll('#environment dt')].find((title) => title.textContent === 'Length');
  return fact.nextElementSibling.textContent.split(' ');
}

/** By route: the seconds until it is painted. The page must be on another route to begin with. */
export async function timePages(page, [length, unit]) {
  const times = {};
  for (const [index, route] of ROUTES.entries()) {
    // Each scope is new, and is nearly all of the run, which is the most work.
    const [from, to] = [0.02 + index / 1000, 0.98].map((share) => (share * Number(length)).toFixed(6) + unit);
    const scoped = `${route}${route.includes('?') ? '&' : '?'}from=${from}&to=${to}`;
    times[route] = { opened: await page.evaluate(untilAnswered, `#/${route}`), scoped: await page.evaluate(untilAnswered, `#/${scoped}`) };
  }
  return times;
}

export const readLength = (page) => page.evaluate(lengthOfRun);

/** Returns a function that gives the longest time for which the page has not answered since, in milliseconds. */
export async function watchFreezes(page) {
  await page.evaluate(() => {
    window.benchFreeze = 0;
    const note = (tasks) => (window.benchFreeze = Math.max(window.benchFreeze, ...tasks.getEntries().map((task) => task.duration)));
    new PerformanceObserver(note).observe({ type: 'longtask' });
  });
  return () => page.evaluate(() => window.benchFreeze);
}
