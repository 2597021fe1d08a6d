import { join } from "node:path";
import { attempt } from "../../lib/base/errors.ts";
import { dataFolder } from "../../lib/host/files/paths.ts";

const RECORD_SUFFIX = ".record";

/** The folder of one sandbox's exec records. Suffixes make `.` and `..` safe as keys and ids. */
export class ExecRecordFolder {
  readonly path: string;

  constructor(key: string) {
    this.path = join(dataFolder(), "records", `${key}.sandbox`);
  }

  pathOf(id: string): string {
    return `${this.path}/${id}${RECORD_SUFFIX}`;
  }

  ids(): string[] {
    return (attempt(() => [...Deno.readDirSync(this.path)]) ?? [])
      .filter(({ name }) => name.endsWith(RECORD_SUFFIX))
      .map(({ name }) => name.slice(0, -RECORD_SUFFIX.length))
      .sort();
  }

  remove(id: string): void {
    attempt(() => Deno.removeSync(this.pathOf(id)));
  }

  removeAll(): void {
    try {
      Deno.removeSync(this.path, { recursive: true });
    } catch (error) {
      if (!(error instanceof Deno.errors.NotFound)) throw error;
    }
  }
}
