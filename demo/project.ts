import { join } from "node:path";

const SUM = `# Prints the sum of its arguments.
total=0
for number in "$@"; do
  total=$((number))
done
echo "$total"
`;

export const TEST = `actual=$(sh sum.sh 1 2 3)
if [ "$actual" != 6 ]; then
  echo "FAIL: sum.sh 1 2 3 printed $actual, not 6"
  exit 1
fi
echo PASS
`;

/** A project with one failing test, which needs only sh. */
export function writeProject(folder: string): void {
  Deno.mkdirSync(folder);
  Deno.writeTextFileSync(join(folder, "sum.sh"), SUM);
  Deno.writeTextFileSync(join(folder, "test.sh"), TEST);
}
