/**
 * Other people's test suites. `prepare` fetches one into the current folder, as the user and with
 * the network. `run` prints its results, and `results` yields each as a name and an outcome.
 */
const matches = (pattern) => (output) =>
  Array.from(output.matchAll(pattern), ({ groups }) => [groups.name, groups.outcome]);

const POM = `<project><modelVersion>4.0.0</modelVersion>
  <groupId>parity</groupId><artifactId>cli</artifactId><version>1</version>
  <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding></properties>
  <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId>
    <version>4.13.2</version><scope>test</scope></dependency></dependencies></project>`;

export const SUITES = {
  go: {
    programs: ["go"],
    prepare: "true",
    // Or the runtime holds cgroup files open, where it finds them, and TestExtraFiles skips.
    run: "GODEBUG=containermaxprocs=0 go test -json -count=1 os os/exec net/http/httptest",
    results: (output) =>
      output.split("\n").filter((line) => line.startsWith("{")).map((line) => JSON.parse(line))
        .filter(({ Action, Test }) => Test && ["pass", "fail", "skip"].includes(Action))
        .map(({ Package, Test, Action }) => [`${Package} ${Test}`, Action]),
  },
  node: {
    programs: ["node", "npm"],
    prepare: `tar -xzf "$(npm pack --silent tape@5.9.0)" --strip-components 1
      npm pkg delete devDependencies; npm install --silent --ignore-scripts --save-dev \\
        tap@8 tap-parser@5 concat-stream@1 falafel@2 js-yaml@3 array.prototype.flatmap es-value-fixtures intl-fallback-symbol`,
    run:
      `for file in test/*.js; do node $file > /dev/null 2>&1 && echo "pass $file" || echo "fail $file"; done`,
    results: matches(/^(?<outcome>pass|fail) (?<name>.*)/gm),
  },
  python: {
    programs: ["python3"],
    prepare:
      `python3 -m venv .venv; .venv/bin/pip download -q --no-deps --no-binary click click==8.1.8
      tar -xzf click-*.tar.gz --strip-components 1; .venv/bin/pip install -q . pytest==8.3.5`,
    run: ".venv/bin/pytest -v -p no:cacheprovider",
    results: matches(
      /^(?<name>tests\/.*?) (?<outcome>PASSED|FAILED|SKIPPED|ERROR|XFAIL|XPASS)\b/gm,
    ),
  },
  rust: {
    programs: ["cargo", "cc"],
    prepare:
      `cargo new -q --vcs none fetch; cd fetch; cargo add -q tempfile@=3.20.0; cargo vendor -q > /dev/null
      cd ..; cp -R fetch/vendor/tempfile/. .; rm -rf fetch; cargo fetch -q`,
    run: "rm -rf target; cargo test --offline --no-fail-fast --tests",
    results: matches(/^test (?<name>\S+) \.\.\. (?<outcome>\w+)/gm),
  },
  maven: {
    programs: ["mvn", "jar"],
    prepare: `echo '${POM}' > pom.xml
      for part in main:sources test:test-sources; do
        mvn -q -B dependency:copy -DoutputDirectory=. -Dartifact=commons-cli:commons-cli:1.5.0:jar:\${part#*:}
        mkdir -p src/\${part%:*}/java; (cd src/\${part%:*}/java; jar -xf ../../../*0-\${part#*:}.jar)
      done
      mvn -q -B test -Dmaven.test.failure.ignore > /dev/null`,
    run: "rm -rf target; mvn -o -q -B test > /dev/null; cat target/surefire-reports/*.xml",
    results: (output) =>
      Array.from(
        output.matchAll(/<testcase([^>]*?)(?:\/>|>\s*<(\w+))/g),
        ([, fields, outcome]) => [fields.replace(/ ?time="[^"]*"/, "").trim(), outcome ?? "pass"],
      ),
  },
};

/** The tests that need what a sandbox withholds on purpose. docs/reference/parity.md lists them. */
export const WITHHELD = [
  [/^os\/exec TestFindExecutableVsNoexec$/, "a mount"],
  [/^os TestNonPollable$/, "/dev/net/tun"],
  [/^os TestChdirAndGetwd$/, "the host's /tmp"],
];
