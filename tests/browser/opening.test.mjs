// The ways to open a capture, and the ways in which that can fail.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { PAGE, PYTORCH, TENSORFLOW, commandLine, inBrowsers, write } from "./harness.mjs";
import { manyOps, training } from "./traces.mjs";

test("the build is one file of under 6 MB, whose policy names no outside origin", () => {
  assert.deepEqual(fs.readdirSync(path.dirname(PAGE)), ["index.html"]);
  assert.ok(fs.statSync(PAGE).size < 6_000_000, `${fs.statSync(PAGE).size} bytes`);
  const [, policy] = fs.readFileSync(PAGE, "utf8").match(/Content-Security-Policy" content="([^"]*)"/);
  const sources = policy.split(";").flatMap((directive) => directive.trim().split(" ").slice(1));
  assert.ok(policy.startsWith("default-src 'none'"));
  assert.deepEqual(sources.filter((source) => !/^('(none|self|wasm-unsafe-eval|sha256-.*)'|blob:|data:)$/.test(source)), []);
});

const server = http.createServer((request, response) => {
  response.writeHead(request.url === "/team/tools/" ? 200 : 404, { "Content-Type": "text/html" });
  response.end(fs.readFileSync(PAGE));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const ORIGIN = `http://127.0.0.1:${server.address().port}`;
after(() => server.close().closeAllConnections());

function logFolder() {
  write("logs/a/rank0.json", training({ rank: 0 }));
  write("logs/a/rank1.json", training({ rank: 1 }));
  write("logs/b/plugins/profile/2026_01_01_10_00_00/vm.xplane.pb", fs.readFileSync(TENSORFLOW));
  write("logs/c/cut.pt.trace.json", training().slice(0, 110));
  return path.dirname(write("logs/model.safetensors", Buffer.alloc(1 << 20, 1)));
}

/** Returns a trace that is large enough for a second worker to decompress it, in more chunks than it has buffers. */
function largeTrace() {
  const op = (_, at) => ({ ph: "X", cat: "cpu_op", name: `op ${at % 7}`, pid: 1, tid: 1, ts: 1 + 10 * at, dur: at % 9, args: { note: randomBytes(200).toString("hex") } });
  return gzipSync(JSON.stringify({ traceEvents: Array.from({ length: 30_000 }, op) }));
}

/** Collects in `window.workers` each worker that the page gives work from now on. */
const watchWorkers = (viewer) =>
  viewer.page.evaluate(() => {
    const post = Worker.prototype.postMessage;
    window.workers = new Set();
    Worker.prototype.postMessage = function (...message) {
      // The spare worker may be sent its module at any time, which is not work.
      const isWork = Array.isArray(message[0]) && !window.hasSample(this, message[0]);
      if (isWork) window.workers.add(this);
      if (!isWork || !window.isStalled) post.apply(this, message);
    };
  });
const killWorker = (viewer) =>
  viewer.page.evaluate(() => [...window.workers].at(-1).dispatchEvent(new ErrorEvent("error", { message: "unreachable" })));

inBrowsers("opening", (it, browser) => {
  it("starts empty, and opens the sample", async (viewer) => {
    assert.equal(await viewer.page.evaluate(() => document.body.dataset.state), "empty");
    assert.equal(await viewer.loading(() => viewer.page.click(".drop-zone button:last-child")), "ready");
    assert.match(await viewer.text("#largest-part"), /Input/);
  });

  it("has a sample for each question of the guide", async (viewer) => {
    const answers = [/Steps wait for input/, /One op dominates/, /ran out of memory/, /Rank 2 never arrived/, /Time per output token/, /beyond the noise.*fixed/s];
    for (const [index, answer] of answers.entries()) {
      await viewer.visit(pathToFileURL(PAGE).href);
      assert.equal(await viewer.loading(() => viewer.page.click(`#samples button:nth-of-type(${index + 1})`)), "ready");
      await viewer.idle();
      assert.match(await viewer.text("main"), answer);
    }
  });

  it("reads real captures as the command line does", async (viewer) => {
    for (const file of [PYTORCH, TENSORFLOW]) {
      assert.equal(await viewer.choose(file), "ready");
      assert.equal(await viewer.events(), JSON.parse(commandLine("info", file, "--json")).runs[0].slices);
      assert.equal((await viewer.saved("[data-table=ops] [title$=CSV]")).content, commandLine("table", "ops", file, "--format", "csv"));
    }
  });

  it("works under a sub-path of a static host", async (viewer) => {
    assert.equal(await viewer.choose(PYTORCH), "ready");
    await viewer.click("nav a[href*=ops]");
    assert.equal(await viewer.page.evaluate(() => location.href), `${ORIGIN}/team/tools/#/ops`);
  }, { url: () => `${ORIGIN}/team/tools/` });

  it("is stopped by its policy from making a request, and the tests notice", async (viewer) => {
    await viewer.page.evaluate((url) => fetch(url).catch(() => {}), `${ORIGIN}/leak`);
    await viewer.page.waitForFunction(() => window.violations.length > 0);
    assert.match((await viewer.allProblems()).join(), /refused: http/);
    viewer.problems = [];
    await viewer.page.evaluate(() => (window.violations = []));
  });

  it("takes a dropped file", async (viewer) => {
    const drop = (text) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([text], "dropped"));
      document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    };
    assert.equal(await viewer.loading(() => viewer.page.evaluate(drop, training())), "ready");
    assert.equal(await viewer.events(), 20);
  });

  // Firefox's driver can neither pick nor drop a folder.
  if (browser === "chromium") {
    it("lists a folder's runs, skips a broken one, and loads the one chosen", async (viewer) => {
      const input = await viewer.page.$("input#open-folder");
      assert.equal(await viewer.loading(() => input.uploadFile(logFolder())), "ready");
      const names = await viewer.page.$$eval("#run option", (options) => options.map((option) => option.text));
      assert.deepEqual(names, ["logs/a", "logs/b/2026_01_01_10_00_00"]);
      assert.equal(await viewer.loading(() => viewer.page.select("#run", "logs/a")), "ready");
      assert.equal(await viewer.events(), 40);
      await viewer.go("health");
      assert.match(await viewer.text("main"), /cut\.pt\.trace\.json is cut short.*model\.safetensors a model checkpoint, 1\.00 MiB/);
    });

    it("takes a dropped folder", async (viewer) => {
      assert.equal(await viewer.drop(logFolder()), "ready");
      assert.match(await viewer.text(".top-bar"), /2 found/);
    });

    it("runs in a srcdoc frame, and takes files from the page around it", async (viewer) => {
      await viewer.page.goto(pathToFileURL(write("notebook.html", "<iframe width=1200 height=800></iframe>")).href);
      await viewer.page.$eval("iframe", (frame, html) => (frame.srcdoc = html), fs.readFileSync(PAGE, "utf8"));
      const frame = await (await viewer.page.$("iframe")).contentFrame();
      await frame.waitForSelector("body[data-state=empty]");
      const send = (frame, text) => frame.contentWindow.postMessage({ stepscope: "open", files: [new File([text], "sent")] }, "*");
      await viewer.page.$eval("iframe", send, training());
      await frame.waitForSelector("body[data-state=ready][data-events='20']");
      await frame.click("nav a[href*=timeline]");
      await frame.waitForSelector("canvas#timeline:not([data-frames='0'])");
      viewer.problems = viewer.problems.filter((problem) => !problem.endsWith("notebook.html"));
    });
  }

  it("has a second worker unpack a large trace, also one that is cut short", async (viewer) => {
    await watchWorkers(viewer);
    const whole = largeTrace();
    for (const file of [write("whole.json.gz", whole), write("short.json.gz", whole.subarray(0, -500_000))]) {
      assert.equal(await viewer.choose(file), "ready");
      assert.equal((await viewer.saved("[data-table=ops] [title$=CSV]")).content, commandLine("table", "ops", file, "--format", "csv"));
    }
    assert.match(await viewer.text(".problem"), /truncated/);
    const [workers, cores] = await viewer.page.evaluate(() => [window.workers.size, navigator.hardwareConcurrency]);
    assert.equal(workers, cores > 1 ? 4 : 2);
  });

  it("reads a large trace itself if the worker that unpacks it dies", async (viewer) => {
    await viewer.page.evaluate(() => {
      const post = Worker.prototype.postMessage;
      let owner;
      Worker.prototype.postMessage = function (message, transfer) {
        if (Array.isArray(message) && !window.hasSample(this, message)) owner ??= this;
        // The second worker crashes when the first buffer is sent back to be refilled.
        if (transfer && this !== owner) this.dispatchEvent(new ErrorEvent("error", { message: "unreachable" }));
        else post.call(this, message, transfer);
      };
    });
    assert.equal(await viewer.choose(write("whole.json.gz", largeTrace())), "ready");
    assert.equal(await viewer.events(), 30_000);
  });

  it("names a bad file, and keeps what is open", async (viewer) => {
    await viewer.choose(write("good.json", training()));
    assert.equal(await viewer.choose(write("run.xplane.pb", "version https://git-lfs.github.com/spec/v1\n")), "error");
    assert.match(await viewer.text("[role=alert]"), /run\.xplane\.pb is a Git LFS pointer.*git lfs pull/);
    await viewer.go("kernels");
    assert.equal((await viewer.rows("kernels"))[0].Total, "2.20 ms");
    assert.equal(await viewer.loading(() => viewer.page.click("[role=alert] button")), "ready");
  });

  it("says where a file is damaged", async (viewer) => {
    assert.equal(await viewer.choose(write("cut.json", training().slice(0, -20))), "ready");
    assert.match(await viewer.text(".problem"), /truncated/);
    await viewer.click(".top-bar .badge.warning");
    assert.match(await viewer.text(".notes"), /truncated.*In cut\.json\. It ends at line 1, byte/);
  });

  it("cancels a load, and then opens another", async (viewer) => {
    await watchWorkers(viewer);
    await viewer.page.evaluate(() => (window.isStalled = true));
    await (await viewer.page.$("input#open-files")).uploadFile(write("slow.json", manyOps(9)));
    await viewer.page.waitForSelector("body[data-state=loading] progress");
    await viewer.page.click(".loading button");
    await viewer.page.waitForSelector("body[data-state=empty]");
    await viewer.page.evaluate(() => (window.isStalled = false));
    assert.equal(await viewer.choose(write("next.json", training())), "ready");
  });

  it("says so when the worker dies, and opens the run again", async (viewer) => {
    await watchWorkers(viewer);
    await viewer.choose(write("large.json", training()));
    assert.equal(await viewer.loading(() => killWorker(viewer)), "error");
    assert.match(await viewer.text("[role=alert]"), /large\.json.*ran out of memory/);
    await viewer.go("ops?steps=2");
    assert.equal(await viewer.loading(() => viewer.page.click("[role=alert] button")), "ready");
    assert.equal((await viewer.rows("ops"))[0].Calls, "1");
  });

  it("cancels the load of a compared run, and keeps the open run if the other's worker dies", async (viewer) => {
    await viewer.choose(write("before.json", training()));
    await viewer.go("compare");
    await watchWorkers(viewer);
    const compare = async () => (await viewer.page.$("#compare-files")).uploadFile(write("after.json", training({ kernel: "other" })));
    await viewer.page.evaluate(() => (window.isStalled = true));
    await compare();
    await viewer.page.waitForFunction(() => window.workers.size > 0);
    await viewer.page.evaluate(() => (window.isStalled = false));
    await viewer.click("#other-side button:last-of-type");
    assert.match(await viewer.text("main"), /Open another run/);

    await viewer.page.evaluate(() => window.workers.clear());
    await compare();
    await viewer.page.waitForSelector("#verdict");
    const killOther = () => [...window.workers][0].dispatchEvent(new ErrorEvent("error", { message: "unreachable" }));
    assert.equal(await viewer.loading(() => viewer.page.evaluate(killOther)), "error");
    assert.match(await viewer.text("[role=alert]"), /other run cannot be compared.*ran out of memory/);
    await viewer.go("kernels");
    assert.equal((await viewer.rows("kernels"))[0].Kernel, "gemm");
  });

  it("offers a part of a run that has run out of memory, and says which part is loaded", async (viewer) => {
    await watchWorkers(viewer);
    await viewer.choose(write("large.json", training()));
    await viewer.loading(() => killWorker(viewer));
    await viewer.page.type(".alert [name=from]", "3");
    await viewer.click(".alert .load-filter button");
    assert.match(await viewer.text(".alert output"), /with its unit/);
    await viewer.page.focus(".alert [name=from]");
    await viewer.press("End", "Backspace");
    const loadSteps = async (place, steps) => {
      await viewer.page.type(`${place} [name=steps]`, steps);
      return viewer.loading(() => viewer.page.keyboard.press("Enter"));
    };
    assert.equal(await loadSteps(".alert", "9"), "error");
    assert.match(await viewer.text(".alert p"), /its steps are 1 to 4/);
    assert.equal(await loadSteps(".alert", "4"), "ready");
    assert.match(await viewer.text(".partial-bar summary"), /steps 4\./);
    await viewer.go("kernels");
    assert.equal((await viewer.rows("kernels"))[0].Total, "700 µs");
    await viewer.click(".partial-bar summary");
    assert.equal(await loadSteps(".partial-bar", "2"), "ready");
    assert.deepEqual((await viewer.go("overview"), await viewer.rows("steps")).map((row) => row.Step), ["2"]);
  });

  it("shows a capture's names as text", async (viewer) => {
    const name = "</script><img src=x onerror=alert(1)><b id=planted>";
    await viewer.choose(write("names.json", training({ kernel: name })));
    await viewer.go("kernels");
    assert.equal((await viewer.rows("kernels"))[0].Kernel, name);
    await viewer.click("tbody a");
    assert.equal(await viewer.text("#details h2"), name);
    assert.equal(await viewer.page.$("#planted, img"), null);
  });
}, { usesBrowserApis: true });
