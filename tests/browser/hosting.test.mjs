// Captures that come from the page's own origin: ?open=, a published site, and a live one.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { PAGE, PROGRAM, PYTORCH, ROOT, TENSORFLOW, commandLine, inBrowsers, startServer, write } from "./harness.mjs";
import { job, training } from "./traces.mjs";

const ODD_NAME = "logs/<b>50% #1? é";
const WWW = path.dirname(path.dirname(write("www/plain/index.html", fs.readFileSync(PAGE))));
write("www/plain/a b#1.json.gz", fs.readFileSync(PYTORCH));
[0, 1].forEach((rank) => write(`www/plain/ranks/${rank}.json`, training({ rank })));

function logs(top) {
  [0, 1].forEach((rank) => write(`${top}/logs/ranks/rank${rank}.json`, training({ rank })));
  write(`${top}/logs/keras/plugins/profile/2026_01_01_10_00_00/vm.xplane.pb`, fs.readFileSync(TENSORFLOW));
  Object.entries(job()).forEach(([name, text]) => write(`${top}/logs/job/${name}`, text));
  write(`${top}/${ODD_NAME}/trace.json`, training({ kernel: "slower" }));
  return path.dirname(write(`${top}/logs/notes.txt`, "private"));
}
const LOGS = logs("published");
commandLine("publish", LOGS, "-o", path.join(WWW, "team/profiles"));
fs.cpSync(path.join(ROOT, "tests/fixtures/site-version-1"), path.join(WWW, "old"), { recursive: true });
fs.copyFileSync(PAGE, path.join(WWW, "old/index.html"));

async function listen(answer) {
  const server = http.createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
const requestsToOther = [];
const OTHER = await listen((request, response) => {
  requestsToOther.push(request.url);
  response.writeHead(200, { "Access-Control-Allow-Origin": "*" }).end(training());
});
const ORIGIN = await listen((request, response) => {
  const file = decodeURIComponent(new URL(request.url, OTHER).pathname).replace(/\/$/, "/index.html");
  if (file.endsWith("moved.json")) return response.writeHead(302, { Location: `${OTHER}/trace.json` }).end();
  if (file.endsWith("endless.json")) return response.writeHead(200, { "Content-Length": 9e6 }).write(" ".repeat(1 << 20));
  fs.readFile(path.join(WWW, file), (error, bytes) => {
    response.writeHead(error ? 404 : 200, { "Content-Type": file.endsWith(".html") ? "text/html" : "application/octet-stream" }).end(bytes);
  });
});
const listed = (viewer) => viewer.page.$$eval("#site-runs a span", (names) => names.map((name) => name.textContent).sort());

inBrowsers("hosting", (it) => {
  it("opens the files that the URL names, in the view that it names", async (viewer) => {
    assert.equal(await viewer.visit(`${ORIGIN}/plain/index.html?open=a%20b%231.json.gz#/ops`), "ready");
    assert.equal(await viewer.events(), JSON.parse(commandLine("info", PYTORCH, "--json")).runs[0].slices);
    await viewer.visit(`${ORIGIN}/plain/?open=ranks/0.json&open=ranks/1.json#/kernels?steps=2`);
    assert.equal((await viewer.rows("kernels"))[0].Calls, "2");
    await viewer.choose(PYTORCH);
    assert.equal(await viewer.page.evaluate(() => location.search), "");
  });

  it("reads from no other origin, and says why a download fails", async (viewer) => {
    for (const [url, why] of [
      [`${ORIGIN}/plain/?open=${OTHER}/trace.json`, /own site/],
      [`${ORIGIN}/plain/?open=${OTHER.slice(5)}/trace.json`, /own site/],
      [`${ORIGIN}/plain/?open=/%09${OTHER.slice(6)}/trace.json`, /404/],
      [`${ORIGIN}/plain/?open=missing.json`, /missing\.json could not be loaded: the server returned 404/],
      [`${ORIGIN}/plain/?open=ranks/`, /stepscope publish/],
      [`${pathToFileURL(PAGE)}?open=trace.json`, /opened from a disk/],
      [`${ORIGIN}/plain/?open=moved.json`, /another site/],
    ]) {
      assert.equal(await viewer.visit(url), "error", url);
      assert.match(await viewer.text("[role=alert]"), why);
    }
    assert.deepEqual(requestsToOther, []);
    // The harness has recorded the blocked redirect as a problem, and this test expects it.
    viewer.problems = viewer.problems.filter((problem) => !problem.includes(OTHER));
    await viewer.visit(`${ORIGIN}/plain/`);
  });

  it("shows a download's progress, and cancels it", async (viewer) => {
    viewer.origins.push(ORIGIN);
    await viewer.page.goto(`${ORIGIN}/plain/?open=endless.json`);
    await viewer.page.waitForFunction(() => / of 8\.58 MiB/.test(document.querySelector(".loading")?.textContent));
    await viewer.page.click(".loading button");
    assert.equal(await viewer.settled(), "empty");
  });

  it("lists a site's runs, opens each whole, and keeps the view in links", async (viewer) => {
    assert.equal(await viewer.visit(`${ORIGIN}/team/profiles/`), "empty");
    const names = await listed(viewer);
    assert.deepEqual(names, [ODD_NAME, "logs/job", "logs/keras/2026_01_01_10_00_00", "logs/ranks"]);
    const { runs } = JSON.parse(commandLine("info", LOGS, "--json"));
    for (const [name, link] of await viewer.page.$$eval("#site-runs a", (links) => links.map((link) => [link.firstChild.textContent, link.href]))) {
      assert.equal(await viewer.visit(link), "ready");
      assert.equal(await viewer.events(), runs.find((run) => run.name.endsWith(name)).slices);
    }
    await viewer.visit(`${ORIGIN}/team/profiles/?run=logs/ranks`);
    await viewer.go("timeline?steps=4&event=19");
    await viewer.visit(await viewer.page.evaluate(() => location.href));
    assert.match(await viewer.text(".details"), /gemm.*Duration 700\.000 µs Step 4/);
    assert.match(await viewer.hash(), /^#\/timeline\?steps=4&event=19&file=[\da-f-]+$/);

    await viewer.go("compare");
    await viewer.page.select("#compare-run", ODD_NAME);
    await viewer.page.waitForSelector("[data-table=changed-ops]");
    await viewer.page.select("#run", "logs/job");
    await viewer.page.waitForFunction(() => document.title.startsWith("logs/job") && location.search === "?run=logs/job");

    assert.equal(await viewer.visit(`${ORIGIN}/team/profiles/?run=gone`), "error");
    assert.deepEqual(await listed(viewer), names);
  });

  it("opens a site of version 1", async (viewer) => {
    assert.equal(await viewer.visit(`${ORIGIN}/old/?run=logs/ranks#/kernels?steps=4`), "ready");
    assert.deepEqual([await viewer.events(), (await viewer.rows("kernels"))[0].Total], [40, "1.40 ms"]);
  });

  it("shows a live folder's new capture on reload", async (viewer) => {
    const folder = path.dirname(write(`live-${performance.now()}/logs/notes.txt`, "private"));
    const address = new URL(await startServer(PROGRAM, ["serve", "--logdir", folder, "--port", "0", "--bind_all"]));
    address.hostname = "127.0.0.1";
    await viewer.visit(address.href);
    assert.match(await viewer.text("#site-runs"), /no capture here yet/);
    fs.copyFileSync(PYTORCH, path.join(folder, "new.json.gz"));
    await viewer.visit(address.href);
    assert.equal(await viewer.visit(await viewer.page.$eval("#site-runs a", (link) => link.href)), "ready");
  });

  it("is where `stepscope open` sends the browser", async (viewer) => {
    const launcher = write(`launcher-${performance.now()}`, `#!/bin/sh\nprintf %s "$1" >"$0.url"\n`);
    fs.chmodSync(launcher, 0o755);
    const address = await startServer(PROGRAM, ["open", PYTORCH], { env: { ...process.env, BROWSER: launcher } });
    assert.equal(await viewer.visit(address), "ready");
    assert.equal(fs.readFileSync(`${launcher}.url`, "utf8"), address);
  });
});

test("`stepscope open` refuses another user who has seen its address", { skip: process.getuid?.() !== 0 && "only root can be another user" }, async () => {
  const address = await startServer(PROGRAM, ["open", PYTORCH], { env: { ...process.env, BROWSER: "true" } });
  const { port, pathname } = new URL(address);
  const request = `exec 3<>/dev/tcp/127.0.0.1/${port}; printf 'HEAD ${pathname} HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; head -1 <&3`;
  const statusFor = (uid) => spawnSync("/bin/bash", ["-c", request], { uid, cwd: "/", encoding: "utf8" }).stdout.split(" ")[1];
  assert.deepEqual([0, 65534].map(statusFor), ["200", "403"]);
});
