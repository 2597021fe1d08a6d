import type { ClassSupport } from "./contract.ts";

/** Claims nothing. Each substrate adds what its probe showed. */
export const NO_SUPPORT: ClassSupport = {
  classes: [],
  resolved: {},
  structuralEgress: false,
  networkPolicy: false,
  networkPolicyAcknowledged: false,
  sessionRecording: false,
  recordPerRun: false,
  userDrives: false,
  managedFiles: false,
  ephemeralDiskEnforcement: "none",
  freeze: {},
  execOutputUncaptured: false,
  controls: {},
  limitations: {},
  unavailable: {},
};
