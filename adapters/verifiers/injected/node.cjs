// Runs first in every Node of a check, to report on jest and vitest. Also a `node --test` reporter.
const [fs, { resolve }, { env, argv }] = [require("fs"), require("path"), process];
const pipe = !env.PYTEST_CURRENT_TEST && env.THREADWARDEN_REPORT;
const write = (line) => pipe && fs.appendFileSync(pipe, `\x1e${JSON.stringify(line)}\n`);
const report = (file, names, outcome, message, whole) =>
  write({ file, names, outcome, message: String(message || "").slice(0, 600), whole });
const has = (option) => argv.some((word) => option.test(word));
const runner = /\/(jest|vitest)(\.m?js)?$/.exec(argv[1]);

if (pipe && runner && !has(/^(--(version|help|listTests|showConfig|outputFile)(=|$)|list$)/)) {
  const output = `${env.TMPDIR}/results-${process.pid}.json`;
  let options = ["--reporter=default", "--reporter=json", `--outputFile.json=${output}`];
  if (has(/^--reporter/)) options.shift();
  if (runner[1] === "jest") options = ["--json", `--outputFile=${output}`];
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
  write({ running: 1 });
  process.on("exit", () => fs.existsSync(output) && convert(JSON.parse(fs.readFileSync(output))));
}
if (runner || env.NODE_TEST_CONTEXT) { // runs that the tests start report nothing
  for (const name of ["THREADWARDEN_REPORT", "PYTEST_ADDOPTS"]) delete env[name];
  env.NODE_OPTIONS = (env.NODE_OPTIONS || "").replace(/ --test-reporter\S+/g, "");
}

function convert({ testResults }) {
  for (const { name, status, message, assertionResults: tests } of testResults) {
    for (const { ancestorTitles, title, status, failureMessages } of tests) {
      const why = String(failureMessages || "").split(/\n +at /)[0];
      report(name, [...ancestorTitles.filter(Boolean), title], status, why);
    }
    const some = (wanted) => tests.some((test) => test.status === wanted);
    if (status === "failed" && !some("failed")) report(name, [], status, message, !some("passed"));
  }
  write({ running: -1 });
}

module.exports = async function* (events) {
  let [names, errors, open] = [[], {}, 0];
  write({ running: 1 });
  for await (const { type, data } of events) {
    const file = data && data.file ? resolve(data.file.replace(/^file:\/\//, "")) : "";
    const isFile = data && data.name && !data.nesting && resolve(data.name) === (file || data.name);
    if (!isFile) open += { "test:enqueue": 1, "test:pass": -1, "test:fail": -1 }[type] || 0;
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr" && /^\w*Error\b/m.test(data.message)) errors[file] = data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const [error, suite] = [data.details.error, data.details.type === "suite"];
    const outcome = data.skip || data.todo ? "skipped" : error ? "failed" : "passed";
    // Node counts a file that reports no test as one, even if it only called process.exit(0).
    if (isFile) {
      if (error) report(file || data.name, [], outcome, errors[file] || error.message, true);
    } else if (!suite || (error ? error.failureType !== "subtestsFailed" : data.skip)) {
      report(file, names.slice(0, data.nesting + 1), outcome, error && error.message, suite);
    }
  }
  if (open <= 0) write({ running: -1 });
};
