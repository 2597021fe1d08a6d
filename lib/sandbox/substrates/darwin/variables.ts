import type { Policy } from "../../../policy/policy.ts";
import { jvmSettings } from "../../grants/tool_settings.ts";

/** The variables for programs that would use a folder or an address that the profile closes. */
export function seatbeltVariables(
  temp: string,
  home: string,
  { network }: Policy,
  proxyPort: number | undefined,
): Record<string, string> {
  const jvm = jvmSettings(temp, home, proxyPort).JAVA_TOOL_OPTIONS;
  // A JVM otherwise dials the loopback as ::ffff:127.0.0.1, which no rule can name.
  const stack = network === "open" ? "" : " -Djava.net.preferIPv4Stack=true";
  return {
    JAVA_TOOL_OPTIONS: jvm + stack,
    // The cache of the git, cc and python3 shims.
    xcrun_db: `${temp}/xcrun_db`,
    // The user's cache folder, unlike the temp folder, has no fallback in confstr.
    CLANG_MODULE_CACHE_PATH: `${temp}/clang-modules`,
    // zsh writes its here-documents to /tmp otherwise.
    TMPPREFIX: `${temp}/zsh`,
  };
}
