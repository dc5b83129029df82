// Times each of Stepscope's pages: when it is first opened, and after a change of scope.

const ROUTES = [
  'overview',
  'ops',
  'ops?table=op-shapes',
  'ops?table=op-stacks',
  'layers',
  'layers?table=call-tree&side=host',
  'layers?table=callers&side=host',
  'kernels',
  'idle',
  'input',
  'memory',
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
  return (end - start) / 1000;
}

/** By route: the seconds until it is painted. The page must be on another route to begin with. */
export async function timePages(page) {
  const times = {};
  for (const [index, route] of ROUTES.entries()) {
    // Each scope is new, so nothing is kept for it; and takes in all steps, which is the most work.
    const scoped = `${route}${route.includes('?') ? '&' : '?'}steps=-${index + 1}-999999999`;
    times[route] = { opened: await page.evaluate(untilAnswered, `#/${route}`), scoped: await page.evaluate(untilAnswered, `#/${scoped}`) };
  }
  return times;
}
