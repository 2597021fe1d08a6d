import { hostCases } from "./cases.ts";

// Needs root. Older kernels pass Unix sockets through nullfs.
hostCases("freebsd/jail", ["--accept", "sockets"]);
