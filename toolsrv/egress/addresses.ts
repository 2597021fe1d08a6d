import ipaddr from "ipaddr.js";

const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
const NAT64 = ipaddr.parseCIDR("64:ff9b::/96");

/** True for a public unicast address, and false for every special-purpose range. */
export function isPublic(text: string): boolean {
  const address = ipaddr.process(text);
  if (address.kind() === "ipv4") return address.range() === "unicast";
  // On an IPv6-only network, NAT64 gives every IPv4 host such an address.
  if (address.match(NAT64)) return isPublic(address.toByteArray().slice(12).join("."));
  return address.match(GLOBAL_IPV6) && address.range() === "unicast";
}

export function isLoopback(host: string): boolean {
  if (!ipaddr.isValid(host)) return /(^|\.)localhost$/.test(host);
  return ["loopback", "unspecified"].includes(ipaddr.process(host).range());
}

export function isInRange(host: string, cidr: string): boolean {
  if (!ipaddr.isValid(host) || !ipaddr.isValidCIDR(cidr)) return false;
  const [address, range] = [ipaddr.parse(host), ipaddr.parseCIDR(cidr)];
  return address.kind() === range[0].kind() && address.match(range);
}
