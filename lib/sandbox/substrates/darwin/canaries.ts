import type { SystemCanaries } from "../bsd/canaries.ts";
import { FCNTL } from "./profile.ts";

const F_GETFL = 3;

/**
 * A shell line that fails only if `command` is refused with EPERM. Seatbelt decides before XNU
 * looks at the descriptor, so a folder's will do, and nothing is changed. Perl is the one program
 * of a Mac without Xcode that can make the call.
 */
const tryFcntl = (command: number): string =>
  `perl -e 'open F, "<", "readable" or die; fcntl F, ${command}, 0 or exit($! == 1)'`;

export const SEATBELT_CANARIES: SystemCanaries = {
  permitted: { fcntl: tryFcntl(F_GETFL) },
  forbidden: {
    write: {
      compress: tryFcntl(FCNTL.F_MAKECOMPRESSED),
      transfer: tryFcntl(FCNTL.F_TRANSFEREXTENTS),
    },
  },
};
