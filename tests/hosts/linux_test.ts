import { hostCases } from "./cases.ts";

// Shows that the shared steps are sound, so that a failure on another system is that system's.
if (Deno.build.os === "linux") hostCases("linux");
