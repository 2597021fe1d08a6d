export const VERSION = "9P2000";
export const NO_TAG = 0xffff;
export const NO_FID = 0xffffffff;
export const MAX_MESSAGE = 1 << 20;
export const MIN_MESSAGE = 256;
export const MAX_WALK = 16;
/** The bytes of a read or write message that are not data. */
export const IO_HEADER = 24;

export const OPEN = { read: 0, write: 1, both: 2, execute: 3, truncate: 0x10, removeOnClose: 0x40 };
export const QID_TYPE = { file: 0, auth: 0x08, directory: 0x80 };
export const MODE_DIRECTORY = 0x80000000;

export interface Qid {
  type: number;
  version: number;
  path: bigint;
}

export interface Stat {
  type: number;
  dev: number;
  qid: Qid;
  mode: number;
  /** Seconds since 1970, as is `mtime`. */
  atime: number;
  mtime: number;
  length: bigint;
  name: string;
  uid: string;
  gid: string;
  muid: string;
}

/** The Twstat that changes nothing. */
export const UNCHANGED: Readonly<Stat> = {
  type: 0xffff,
  dev: 0xffffffff,
  qid: { type: 0xff, version: 0xffffffff, path: 0xffffffffffffffffn },
  mode: 0xffffffff,
  atime: 0xffffffff,
  mtime: 0xffffffff,
  length: 0xffffffffffffffffn,
  name: "",
  uid: "",
  gid: "",
  muid: "",
};

export function isDirectory(stat: { qid: Qid }): boolean {
  return (stat.qid.type & QID_TYPE.directory) !== 0;
}

export function isValidName(name: string): boolean {
  return name !== "" && name !== "." && name !== ".." && !/[/\0]/.test(name);
}

export interface FieldTypes {
  u8: number;
  u16: number;
  u32: number;
  u64: bigint;
  string: string;
  strings: string[];
  data: Uint8Array;
  qid: Qid;
  qids: Qid[];
  stat: Stat;
}

/** Each message's number, and its fields in wire order. The types below are derived from it. */
export const LAYOUTS = {
  Tversion: [100, { msize: "u32", version: "string" }],
  Rversion: [101, { msize: "u32", version: "string" }],
  Tauth: [102, { afid: "u32", uname: "string", aname: "string" }],
  Rauth: [103, { qid: "qid" }],
  Tattach: [104, { fid: "u32", afid: "u32", uname: "string", aname: "string" }],
  Rattach: [105, { qid: "qid" }],
  Rerror: [107, { ename: "string" }],
  Tflush: [108, { oldtag: "u16" }],
  Rflush: [109, {}],
  Twalk: [110, { fid: "u32", newfid: "u32", names: "strings" }],
  Rwalk: [111, { qids: "qids" }],
  Topen: [112, { fid: "u32", mode: "u8" }],
  Ropen: [113, { qid: "qid", iounit: "u32" }],
  Tcreate: [114, { fid: "u32", name: "string", perm: "u32", mode: "u8" }],
  Rcreate: [115, { qid: "qid", iounit: "u32" }],
  Tread: [116, { fid: "u32", offset: "u64", count: "u32" }],
  Rread: [117, { data: "data" }],
  Twrite: [118, { fid: "u32", offset: "u64", data: "data" }],
  Rwrite: [119, { count: "u32" }],
  Tclunk: [120, { fid: "u32" }],
  Rclunk: [121, {}],
  Tremove: [122, { fid: "u32" }],
  Rremove: [123, {}],
  Tstat: [124, { fid: "u32" }],
  Rstat: [125, { stat: "stat" }],
  Twstat: [126, { fid: "u32", stat: "stat" }],
  Rwstat: [127, {}],
} as const satisfies Record<string, readonly [number, Record<string, keyof FieldTypes>]>;

export type MessageType = keyof typeof LAYOUTS;
type Fields<Layout> = { [Name in keyof Layout]: FieldTypes[Layout[Name] & keyof FieldTypes] };

export type NinepMessage<Type extends MessageType = MessageType> = {
  [Each in Type]: { type: Each } & Fields<(typeof LAYOUTS)[Each][1]>;
}[Type];
export type Request = NinepMessage<Extract<MessageType, `T${string}`>>;
export type Reply = NinepMessage<Extract<MessageType, `R${string}`>>;
export type ReplyTo<Sent extends Request> = Sent["type"] extends `T${infer Verb}`
  ? Extract<Reply, { type: `R${Verb}` }>
  : never;
