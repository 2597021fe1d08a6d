export const E = {
  PERM: 1,
  NOENT: 2,
  SRCH: 3,
  IO: 5,
  NXIO: 6,
  BIG: 7,
  BADF: 9,
  AGAIN: 11,
  ACCES: 13,
  FAULT: 14,
  EXIST: 17,
  XDEV: 18,
  INVAL: 22,
  NAMETOOLONG: 36,
  NOSYS: 38,
  LOOP: 40,
  NOTSOCK: 88,
  OPNOTSUPP: 95,
  AFNOSUPPORT: 97,
  ADDRINUSE: 98,
  NETUNREACH: 101,
  ISCONN: 106,
  CONNREFUSED: 111,
  ALREADY: 114,
  INPROGRESS: 115,
  RESTARTSYS: 512,
};

/** Ends a tool's call with `errno`. Not an Error, whose stack would cost more than the call. */
export class Failure {
  constructor(readonly errno: number) {}
}

export function fail(errno: number): never {
  throw new Failure(errno);
}

/** Returns undefined if `work` ends in a `Failure`. */
export function unlessFailed<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}
