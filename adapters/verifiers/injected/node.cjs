// Loaded first by every Node of a check. Writes a line of JSON for each test of jest and vitest,
// and is a reporter that does the same for `node --test`.
const fs = require("fs");
const { resolve } = require("path");
const { env, argv } = process;
const pipe = !env.PYTEST_CURRENT_TEST && env.THREADWARDEN_REPORT;
const write = (line) => fs.appendFileSync(pipe, `${JSON.stringify(line)}\n`);
const report = (file, names, outcome, message, whole = false) =>
  write({ file, names, outcome, message: String(message || "").slice(0, 600), whole });
const has = (option) => argv.some((word) => option.test(word));
const runner = /\/(jest|vitest)(\.m?js)?$/.exec(argv[1]);

if (pipe && runner && !has(/^(--(version|help|listTests|showConfig|outputFile)(=|$)|list$)/)) {
  const output = `${pipe}.${process.pid}.json`;
  const options = { jest: ["--json", `--outputFile=${output}`] }[runner[1]] || [
    ...(has(/^--reporter/) ? [] : ["--reporter=default"]),
    ...["--reporter=json", `--outputFile.json=${output}`],
  ];
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
  write({ running: 1 });
  process.on("exit", () => fs.existsSync(output) && convert(JSON.parse(fs.readFileSync(output))));
}
if (runner || env.NODE_TEST_CONTEXT) {
  // Runs that the tests start report nothing.
  for (const name of ["THREADWARDEN_REPORT", "PYTEST_ADDOPTS"]) delete env[name];
  env.NODE_OPTIONS = (env.NODE_OPTIONS || "").replace(/ --test-reporter\S+/g, "");
}

function convert({ testResults }) {
  for (const { name, status, message, assertionResults: tests } of testResults) {
    for (const test of tests) {
      const outcome = ["passed", "failed"].includes(test.status) ? test.status : "skipped";
      const why = (test.failureMessages || []).join("\n").split(/\n +at /)[0];
      report(name, [...test.ancestorTitles.filter(Boolean), test.title], outcome, why);
    }
    if (status === "failed" && !tests.some((test) => test.status === "failed")) {
      const ran = tests.some((test) => test.status === "passed");
      report(name, [], status, message.replace(/^.*Test suite failed to run/, ""), !ran);
    }
  }
  write({ running: -1 });
}

module.exports = async function* (events) {
  const names = [];
  const errors = {};
  if (pipe) write({ running: 1 });
  for await (const { type, data } of events) {
    const file = data && data.file ? resolve(data.file.replace(/^file:\/\//, "")) : "";
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr" && /^\w*Error\b/m.test(data.message)) errors[file] = data.message;
    if (!pipe || (type !== "test:pass" && type !== "test:fail")) continue;
    const { error, type: kind } = data.details;
    const path = [...names.slice(0, data.nesting), data.name];
    const outcome = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
    // Node counts a file that reports no test as one, even if it only called process.exit(0).
    if (!data.nesting && resolve(data.name) === (file || data.name)) {
      if (error) report(file || data.name, [], outcome, errors[file] || error.message, true);
    } else if (kind !== "suite" || (error ? error.failureType !== "subtestsFailed" : data.skip)) {
      report(file, path, outcome, error && error.message, kind === "suite");
    }
  }
  if (pipe) write({ running: -1 });
};
