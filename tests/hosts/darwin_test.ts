import { hostCases } from "./cases.ts";

hostCases("darwin/seatbelt");
