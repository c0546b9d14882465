// Loaded into every Node process of a gate by NODE_OPTIONS. It records Node's runner, Mocha, Jest and Vitest
// in the format of records.py. It listens to the runner that it finds, because a reporter named on the
// command line would replace the project's own.
"use strict";

const { EventEmitter } = require("events");
const Module = require("module");
const path = require("path");
const { fileURLToPath, pathToFileURL } = require("url");
// Tests may replace these with mocks later.
const { openSync, readdirSync, readFileSync, realpathSync, writeSync } = require("fs");
const { stringify } = JSON;

const MAX_FIELD_CHARS = 20000;
const scratch = path.dirname(__dirname);
const folder = path.join(scratch, "records");

let active = false; // Runs that the outermost run's tests start are not recorded.

// Whatever goes wrong here, the gate must run as it would without us.
function safely(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch {
      return undefined;
    }
  };
}

// The only files whose tests should run, by their real paths. If undefined, every test runs.
const only = safely(() => JSON.parse(readFileSync(path.join(scratch, "only.json"), "utf8")))();

// Takes the hooks out of the environment, and returns the variables as they were.
function hideHooks() {
  const ours = [path.join(scratch, "bin"), path.join(scratch, "python")];
  const withoutOurs = (value) => value.split(":").filter((entry) => !ours.includes(entry)).join(":");
  const option = `--require=${stringify(__filename)}`;
  const cleaners = {
    PATH: withoutOurs,
    PYTHONPATH: withoutOurs,
    NODE_OPTIONS: (value) => value.split(option).join("").trim(),
  };
  const before = {};
  for (const [name, clean] of Object.entries(cleaners)) {
    if (!(process.env[name] || "").includes(scratch)) continue;
    before[name] = process.env[name];
    process.env[name] = clean(before[name]);
    if (!process.env[name]) delete process.env[name];
  }
  return before;
}

function beginRun() {
  const started = `${Date.now()}000000`;
  const descriptor = openSync(path.join(folder, `${started}-${process.pid}.jsonl`), "a");
  const write = safely((line) => writeSync(descriptor, `${line}\n`));
  write(`{"folder": ${stringify(process.cwd())}, "started": ${started}}`);
  const variables = hideHooks();
  active = true;
  const run = {
    failures: 0,
    add(status, file, titles, message) {
      if (status === "failed") run.failures += 1;
      const name = titles.filter(Boolean).join(" > ").slice(0, MAX_FIELD_CHARS);
      if (file && file.startsWith("file:")) file = fileURLToPath(file);
      write(stringify({ status, file: file || "", name, message: (message || "").slice(0, MAX_FIELD_CHARS) }));
    },
    end() {
      Object.assign(process.env, variables);
      active = false;
    },
  };
  process.once("exit", () => write("{}")); // The file's time then says when the run ended.
  return run;
}

function describe(error) {
  if (!error || typeof error !== "object") return String(error);
  const message = String(error.message || "");
  const stack = String(error.stack || "");
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

function recordNodeRunner(stream, run) {
  const titles = new Map(); // by depth, the test that is being reported and those around it
  const errors = new Map();
  const on = (type, listener) => stream.on(type, safely(listener));
  on("test:start", ({ name, nesting }) => titles.set(nesting, name));
  on("test:stderr", ({ file, message }) => {
    const key = path.resolve(file);
    errors.set(key, `${errors.get(key) || ""}${message}\n`.slice(-MAX_FIELD_CHARS));
  });
  const finish = (failed) => ({ file, name, nesting, skip, todo, details = {} }) => {
    const { error, type } = details;
    if (nesting === 0 && file && path.resolve(name) === file) {
      // The file itself, which failed outside its tests or is a plain script.
      run.add(failed ? "failed" : "passed", file, [], failed ? errors.get(file) || describe(error) : "");
      return;
    }
    if (type === "suite" && !skip && (!failed || error.failureType === "subtestsFailed")) return;
    const parents = Array.from({ length: nesting }, (_, level) => titles.get(level));
    const ignored = [skip, todo, details.expectFailure].some((mark) => mark !== undefined && mark !== false);
    const status = ignored ? "skipped" : failed ? "failed" : "passed";
    run.add(status, file, [...parents, name], status === "failed" ? describe(error.cause || error) : "");
  };
  on("test:pass", finish(false));
  on("test:fail", finish(true));
}

// By its version, `node --test` loads this script in its own process, in each test file's, or in both.
function parentIsRecording() {
  return readdirSync(folder).some((name) => name.endsWith(`-${process.ppid}.jsonl`));
}

function recordNodeTestFile(main) {
  const run = beginRun();
  let crash = "";
  process.on("uncaughtExceptionMonitor", safely((error) => (crash = describe(error))));
  process.on("exit", (code) => {
    if (code && !run.failures) run.add("failed", main, [], crash || `It exited with code ${code}.`);
  });
  return run;
}

function recordMocha(runner) {
  const run = beginRun();
  const keepGoing = (suite) => {
    suite.bail(false);
    if (only) suite.tests = suite.tests.filter((test) => only.includes(test.file));
    suite.suites.forEach(keepGoing);
  };
  safely(keepGoing)(runner.suite);
  for (const [event, status] of Object.entries({ pass: "passed", fail: "failed", pending: "skipped" })) {
    const add = (test, error) => {
      const titles = test.titlePath ? test.titlePath() : [test.fullTitle()];
      run.add(status, test.file || (test.parent || {}).file, titles, error ? describe(error) : "");
    };
    runner.on(event, safely(add));
  }
  runner.once("end", run.end);
}

// Mocha gives up before it has a runner when a file fails to load.
function recordMochaLoadFailure() {
  const runs = readdirSync(folder).length;
  const print = console.error;
  let last;
  console.error = function (...args) {
    last = args.find((arg) => arg instanceof Error) || last;
    return print.apply(this, args);
  };
  process.on("uncaughtExceptionMonitor", (error) => (last = error));
  process.on("exit", safely((code) => {
    if (code && last && readdirSync(folder).length === runs) {
      beginRun().add("failed", "", ["Mocha could not load the tests"], describe(last));
    }
  }));
}

// Node's runner and Mocha both announce their start on an event emitter.
function watchEmitters(fileRun) {
  const { emit } = EventEmitter.prototype;
  const options = process.env.NODE_OPTIONS;
  let streamFound = false;
  const inspect = safely((emitter, type) => {
    if (type === "start") {
      if (!active && emitter.suite && typeof emitter.runSuite === "function") recordMocha(emitter);
    } else if (!streamFound && (fileRun || !active) && emitter.constructor.name === "TestsStream") {
      streamFound = true;
      recordNodeRunner(emitter, fileRun || beginRun());
      if (only && !fileRun) process.env.NODE_OPTIONS = options; // Each file's process must see the selection.
    }
  });
  EventEmitter.prototype.emit = function (type) {
    if (type === "start" || type === "test:enqueue" || type === "test:start") inspect(this, type);
    return emit.apply(this, arguments);
  };
}

function recordJest(run, { results }) {
  const statuses = { passed: "passed", failed: "failed" };
  for (const { testFilePath, testResults, testExecError, failureMessage } of results.testResults) {
    if (testExecError) run.add("failed", testFilePath, [], failureMessage || describe(testExecError));
    for (const { ancestorTitles, title, status, failing, failureMessages } of testResults) {
      const ours = failing && status === "passed" ? "skipped" : statuses[status] || "skipped";
      run.add(ours, testFilePath, [...ancestorTitles, title], (failureMessages || []).join("\n"));
    }
  }
}

// Every way of starting Jest goes through `runCLI`, which returns all the results.
function watchForJest() {
  const load = Module.prototype.require;
  Module.prototype.require = function (id) {
    const loaded = load.apply(this, arguments);
    if (id !== "@jest/core" || active) return loaded;
    async function runCLI(argv, ...rest) {
      const run = active ? undefined : safely(beginRun)();
      if (!run) return loaded.runCLI(argv, ...rest);
      try {
        const selection = only ? { _: only, runTestsByPath: true, passWithNoTests: true } : {};
        const outcome = await loaded.runCLI({ ...argv, ...selection, bail: 0 }, ...rest);
        safely(recordJest)(run, outcome);
        return outcome;
      } finally {
        run.end();
      }
    }
    return Object.defineProperty({ ...loaded, runCLI }, "__esModule", { value: true });
  };
}

function recordVitest(vitest) {
  const run = beginRun();
  const add = (file, task, titles) => {
    const { state, errors = [] } = task.result || {};
    const message = errors.map((error) => `${describe(error)}\n${error.diff || ""}`).join("\n");
    if (task.tasks) {
      if (errors.length) run.add("failed", file, titles, message);
      for (const child of task.tasks) add(file, child, [...titles, child.name]);
    } else if (state === "fail") {
      run.add("failed", file, titles, message);
    } else {
      run.add(state === "pass" && !task.fails ? "passed" : "skipped", file, titles);
    }
  };
  process.prependOnceListener("exit", safely(() => {
    for (const file of vitest.state.getFiles()) {
      const project = file.projectName && file.projectName !== path.basename(vitest.config.root);
      add(file.filepath, file, project ? [`[${file.projectName}]`] : []);
    }
    const unhandled = vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : vitest.state.getUnhandledErrors();
    for (const error of unhandled) run.add("failed", error.VITEST_TEST_PATH, ["unhandled error"], describe(error));
  }));
  for (const { config } of [vitest, ...(vitest.projects || [])]) config.bail = 0;
}

// Vitest hands itself to each reporter. Its own reporters are hooked before its command line starts.
function watchForVitest(main) {
  const hook = (reporters) => {
    for (const [name, reporter] of Object.entries(reporters)) {
      const onInit = name.endsWith("Reporter") && reporter.prototype && reporter.prototype.onInit;
      if (!onInit) continue;
      reporter.prototype.onInit = function (vitest) {
        if (!active) safely(recordVitest)(vitest);
        return onInit.apply(this, arguments);
      };
    }
  };
  const { exports: entries } = require(path.join(path.dirname(main), "package.json"));
  const entry = entries["./reporters"] || entries["./node"];
  const url = pathToFileURL(path.join(path.dirname(main), entry.default || entry.import));
  if (only) process.argv.push(...only);
  const { runMain } = Module;
  Module.runMain = function (...args) {
    import(url).then(hook).catch(() => {}).then(() => runMain.apply(this, args));
  };
}

safely(() => {
  if (!require("worker_threads").isMainThread) return;
  const main = safely(realpathSync)(process.argv[1]) || "";
  if (process.env.NODE_TEST_CONTEXT && only && !only.includes(main)) process.exit(0);
  if (process.env.NODE_TEST_CONTEXT && parentIsRecording()) return hideHooks();
  if (/\/vitest\/vitest\.mjs$/.test(main)) return watchForVitest(main);
  if (/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/.test(main)) recordMochaLoadFailure();
  watchEmitters(process.env.NODE_TEST_CONTEXT ? recordNodeTestFile(main) : undefined);
  watchForJest();
})();
